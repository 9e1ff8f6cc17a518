package input

import (
	"bytes"
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jaguchi/jaguchi/internal/config"
)

// columns are the columns found so far.
type columns struct {
	list  []Column
	index map[string]int // by folded name
	typed []typedColumn
}

type typedColumn struct {
	index int
	// parse appends a value's plain form, if it has the type.
	parse func(dst []byte, value string) ([]byte, bool)
	form  string // what parse takes, for messages
	buf   []byte
}

func (c *columns) find(name string) (int, bool) {
	i, ok := c.index[fold(name)]
	return i, ok
}

func (c *columns) add(column Column) int {
	if c.index == nil {
		c.index = map[string]int{}
	}
	i := len(c.list)
	c.list, c.index[fold(column.Name)] = append(c.list, column), i
	typed := typedColumn{index: i}
	switch column.Type {
	case config.TypeInt64:
		typed.parse, typed.form = parseInt, "a whole number such as -1234"
	case config.TypeFloat64:
		typed.parse, typed.form = parseFloat, "a number such as 1234.5"
	case config.TypeNumeric:
		typed.parse, typed.form = parseNumeric, "a number such as 1234.5, with at most 29 digits before the point and 9 after"
	case config.TypeBool:
		typed.parse, typed.form = parseBool, "true or false"
	case config.TypeDate:
		typed.parse, typed.form = parseDate, "a date such as 2024-12-31"
	case config.TypeTimestamp:
		typed.parse, typed.form = parseTimestamp, "a time such as 2024-12-31T23:59:00Z"
	default:
		return i
	}
	c.typed = append(c.typed, typed)
	return i
}

// truncate forgets all but the first n columns.
func (c *columns) truncate(n int) {
	for _, column := range c.list[n:] {
		delete(c.index, fold(column.Name))
	}
	c.list = c.list[:n]
	for len(c.typed) > 0 && c.typed[len(c.typed)-1].index >= n {
		c.typed = c.typed[:len(c.typed)-1]
	}
}

// convert puts a row's declared values in their plain form, or says why it cannot.
// SQL's own casts would round 1.5 to an integer.
func (c *columns) convert(row [][]byte) (cause string) {
	for i := range c.typed {
		typed := &c.typed[i]
		value := bytes.TrimSpace(row[typed.index])
		if len(value) == 0 {
			row[typed.index] = nil
			continue
		}
		var ok bool
		if typed.buf, ok = typed.parse(typed.buf[:0], string(value)); !ok {
			column := c.list[typed.index]
			return fmt.Sprintf("column %q is declared %s, but %.40q is not %s; for other forms, leave the column as text and convert it in SQL", column.Name, column.Type, value, typed.form)
		}
		row[typed.index] = typed.buf
	}
	return ""
}

func parseInt(dst []byte, value string) ([]byte, bool) {
	// Data frames write 7.0 for 7. But 7.000 may be seven thousand.
	if whole, zeros, _ := strings.Cut(value, "."); zeros == "0" || zeros == "00" {
		value = whole
	}
	n, err := strconv.ParseInt(value, 10, 64)
	return strconv.AppendInt(dst, n, 10), err == nil
}

func parseFloat(dst []byte, value string) ([]byte, bool) {
	_, err := strconv.ParseFloat(value, 64)
	return append(dst, strings.TrimPrefix(value, "+")...), err == nil && !strings.ContainsAny(value, "xX_")
}

var scientific = regexp.MustCompile(`^[-+]?[0-9]{1,40}(\.[0-9]{0,40})?[eE][-+]?[0-9]{1,2}$`)

// parseNumeric takes what BigQuery's NUMERIC holds exactly.
func parseNumeric(dst []byte, value string) ([]byte, bool) {
	if strings.ContainsAny(value, "eE") && scientific.MatchString(value) {
		exact, _ := new(big.Rat).SetString(value)
		value = exact.FloatString(140)
	}
	if value[0] == '-' {
		dst = append(dst, '-')
	}
	if value[0] == '-' || value[0] == '+' {
		value = value[1:]
	}
	whole, fraction, _ := strings.Cut(value, ".")
	if whole == "" && fraction == "" || !allDigits(whole) || !allDigits(fraction) {
		return dst, false
	}
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	dst = append(append(dst, '0'), whole...)
	if fraction != "" {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst, len(whole) <= 29 && len(fraction) <= 9
}

func allDigits(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
}

func parseBool(dst []byte, value string) ([]byte, bool) {
	switch strings.ToLower(value) {
	case "true", "t", "yes", "y", "1":
		return append(dst, "true"...), true
	case "false", "f", "no", "n", "0":
		return append(dst, "false"...), true
	}
	return dst, false
}

func parseDate(dst []byte, value string) ([]byte, bool) {
	t, ok := parseTime(value)
	_, offset := t.Zone()
	// Spreadsheets add a midnight.
	return t.AppendFormat(dst, time.DateOnly), ok && offset == 0 && t.Equal(t.Truncate(24*time.Hour))
}

func parseTimestamp(dst []byte, value string) ([]byte, bool) {
	t, ok := parseTime(value)
	return strconv.AppendInt(dst, t.UnixMicro(), 10), ok
}

// parseTime takes only dates that start with the year, since 01/02/2024 has
// two readings. A time with no zone is UTC.
func parseTime(value string) (time.Time, bool) {
	if len(value) < len("2024-1-2") {
		return time.Time{}, false
	}
	if strings.Contains(value, "T") { // the usual form has a fast path
		if t, err := time.Parse(time.RFC3339, value); err == nil {
			return t, t.Year() >= 1
		}
	}
	layout := "2006-1-2"
	if value[4] == '/' {
		layout = "2006/1/2"
	}
	if i := strings.IndexAny(value, "T "); i >= 0 {
		value = strings.TrimSuffix(value, " UTC")
		clock, zone := value[min(i+1, len(value)):], ""
		if j := strings.IndexAny(clock, " Z+-"); j >= 0 {
			clock, zone = clock[:j], clock[j:]
		}
		layout += value[i:min(i+1, len(value))] + "15:04"
		if strings.Count(clock, ":") == 2 {
			layout += ":05"
		}
		if strings.HasPrefix(zone, " ") {
			layout, zone = layout+" ", zone[1:]
		}
		switch len(zone) {
		case 0:
		case len("+09"):
			layout += "Z07"
		case len("+0900"):
			layout += "Z0700"
		default:
			layout += "Z07:00"
		}
	}
	t, err := time.ParseInLocation(layout, value, time.UTC)
	return t, err == nil && t.Year() >= 1
}
