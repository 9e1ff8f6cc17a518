package bigquery

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	bq "google.golang.org/api/bigquery/v2"

	"github.com/jaguchi/jaguchi/internal/cells"
	"github.com/jaguchi/jaguchi/internal/config"
	"github.com/jaguchi/jaguchi/internal/fault"
)

// oldestParameter carries Plan.OldestMicros to the check.
const oldestParameter = "oldest_micros"

// exportSQL writes the statements of a generated export. They turn every value
// into BYTES, which an export stores unchanged, and name the plan's columns
// c0, c1 and so on, so that no name of the user's can clash with one of theirs.
type exportSQL struct {
	plan     *cells.Plan
	staged   *bq.TableReference
	uri      string
	families []family
}

// family and qualifier are the members of bigtable_options.
type family struct {
	ID       string      `json:"familyId"`
	Encoding string      `json:"encoding"`
	Columns  []qualifier `json:"columns,omitempty"`
	// scalar is the value of a family whose only qualifier is the empty one.
	scalar string
}

type qualifier struct {
	Field string `json:"fieldName"`
	Text  string `json:"qualifierString,omitempty"`
	Bytes []byte `json:"qualifierEncoded,omitempty"`
}

// newExportSQL refuses a plan for which an export's result is not documented.
func newExportSQL(cfg *config.Config, p *config.Pipeline, plan *cells.Plan, staged *bq.TableReference) (*exportSQL, error) {
	s := &exportSQL{plan: plan, staged: staged, uri: fmt.Sprintf(
		"https://bigtable.googleapis.com/projects/%s/instances/%s/appProfiles/%s/tables/%s", cfg.Project, p.To.Instance, p.To.AppProfile, p.To.Table)}
	if plan.Nulls != config.NullsEmpty || p.Deletes() {
		return nil, fault.Permanentf("engine export can neither skip nor delete a cell; use engine bigquery")
	}
	for i, column := range plan.Columns {
		if err := s.add(column, cellName(i)); err != nil {
			return nil, fault.Permanentf("%w, or use engine bigquery", err)
		}
	}
	return s, nil
}

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (s *exportSQL) add(column cells.Column, name string) error {
	if column.Type == cells.Float64 {
		return fmt.Errorf("column %q has type FLOAT64, whose exported bytes are not documented; write CAST(%s AS STRING)", column.Name(), column.Name())
	}
	// An export takes a family's name from a column's, and those ignore case.
	id := column.Family
	if !plainName.MatchString(id) || strings.EqualFold(id, "rowkey") || strings.EqualFold(id, cells.TimestampColumn) {
		return fmt.Errorf("an export cannot name the column family %q; choose another, of letters, digits and _", id)
	}
	i := slices.IndexFunc(s.families, func(f family) bool { return strings.EqualFold(f.ID, id) })
	if i < 0 {
		i, s.families = len(s.families), append(s.families, family{ID: id, Encoding: strings.ToUpper(string(s.plan.Encoding))})
	}
	switch f := &s.families[i]; {
	case f.ID != id:
		return fmt.Errorf("an export cannot tell the column families %q and %q apart; rename one", f.ID, id)
	case f.scalar != "" || column.Qualifier == "" && f.Columns != nil:
		return fmt.Errorf("an export cannot write both the empty qualifier and another in family %q; give each a name", id)
	case column.Qualifier == "":
		f.scalar = name
	case utf8.ValidString(column.Qualifier) && !strings.ContainsFunc(column.Qualifier, func(r rune) bool { return r < ' ' }):
		f.Columns = append(f.Columns, qualifier{Field: name, Text: column.Qualifier})
	default:
		f.Columns = append(f.Columns, qualifier{Field: name, Bytes: []byte(column.Qualifier)})
	}
	return nil
}

func cellName(column int) string { return "c" + strconv.Itoa(column) }

// check selects the key and the cause of each bad row.
func (s *exportSQL) check() string {
	return fmt.Sprintf("WITH %s, %s\nSELECT SUBSTR(rowkey, 1, %d) AS rowkey, cause FROM checked WHERE cause IS NOT NULL",
		s.encoded(), s.checked("@"+oldestParameter), cells.MaxKeyBytes)
}

// export is the EXPORT DATA statement. For a result known to be clean it leaves
// out the checks, which shuffle every row.
func (s *exportSQL) export(clean bool) string {
	options, _ := json.Marshal(map[string][]family{"columnFamilies": s.families}) // only strings and bytes: it cannot fail
	columns := []string{"rowkey", "TIMESTAMP_MILLIS(DIV(micros, 1000)) AS " + cells.TimestampColumn}
	for _, f := range s.families {
		value := f.scalar
		if value == "" {
			var members []string
			for _, q := range f.Columns {
				members = append(members, q.Field)
			}
			value = "STRUCT(" + strings.Join(members, ", ") + ")"
		}
		columns = append(columns, value+" AS "+identifier(f.ID))
	}
	with, from := s.encoded(), "encoded"
	if !clean {
		with, from = with+", "+s.checked(strconv.FormatInt(s.plan.OldestMicros, 10)), "checked WHERE checked.cause IS NULL"
	}
	return fmt.Sprintf(`EXPORT DATA OPTIONS (
  format = 'CLOUD_BIGTABLE',
  uri = %s,
  overwrite = TRUE,
  bigtable_options = %s
) AS
WITH %s
SELECT
  %s
FROM %s`, stringLiteral(s.uri), stringLiteral(string(options)), with, strings.Join(columns, ",\n  "), from)
}

// encoded defines the rows in their stored form. None of it is NULL, which an
// export would take as a delete.
func (s *exportSQL) encoded() string {
	micros := strconv.FormatInt(s.plan.Micros, 10)
	if s.plan.Timestamp != nil {
		micros = fmt.Sprintf("IFNULL(UNIX_MICROS(%s), %s)", reference(*s.plan.Timestamp), micros)
	}
	columns := []string{storedBytes(s.plan.Key, config.EncodingText) + " AS rowkey", micros + " AS micros"}
	for i, column := range s.plan.Columns {
		columns = append(columns, storedBytes(column.Source, s.plan.Encoding)+" AS "+cellName(i))
	}
	return fmt.Sprintf("encoded AS (\n  SELECT\n    %s\n  FROM %s AS staged\n)", strings.Join(columns, ",\n    "), tableName(s.staged))
}

// checked gives each encoded row its cause, which is NULL for a good one. These
// are the rules of Plan.AppendRow and Plan.Merge.
func (s *exportSQL) checked(oldestMicros string) string {
	tooLong := func(what, size, limitOf string, limit int) string {
		return fmt.Sprintf("WHEN %s > %d THEN CONCAT(%s, CAST(%[1]s AS STRING), ' bytes; the limit%[4]s is %[2]d')", size, limit, stringLiteral(what+" has "), limitOf)
	}
	flaws := []string{
		"WHEN rowkey = b'' THEN " + stringLiteral(fmt.Sprintf("the key (column %q) is empty", s.plan.Key.Name())),
		tooLong("the key", "LENGTH(rowkey)", "", cells.MaxKeyBytes),
	}
	if s.plan.Timestamp != nil {
		flaws = append(flaws, "WHEN micros < 0 THEN '"+cells.TimestampColumn+" is not between 1970 and 9999'",
			fmt.Sprintf("WHEN micros < %s THEN CONCAT('the timestamp ', %s, %s)", oldestMicros, timeText("TIMESTAMP_MICROS(micros)"),
				stringLiteral(" is past the family's maximum age of "+s.plan.MaxAge.String())))
	}
	parts := []string{"rowkey"}
	var conflicts []string
	for i, column := range s.plan.Columns {
		name, what := cellName(i), fmt.Sprintf("column %q", column.Name())
		parts = append(parts, name)
		flaws = append(flaws, tooLong(what, "LENGTH("+name+")", " for a cell", cells.MaxCellBytes))
		conflicts = append(conflicts, fmt.Sprintf("WHEN MIN(%s) OVER same != MAX(%[1]s) OVER same THEN %s",
			name, stringLiteral("rows with this key give "+what+" different values")))
	}
	if cells.MaxKeyBytes+len(s.plan.Columns)*cells.MaxCellBytes > cells.MaxRowBytes {
		flaws = append(flaws, tooLong("the row", totalLength(parts), "", cells.MaxRowBytes))
	}
	return fmt.Sprintf(`measured AS (
  SELECT *, CASE
    %s
  END AS flaw
  FROM encoded
), checked AS (
  SELECT *, CASE
    WHEN flaw IS NOT NULL THEN flaw
    %s
  END AS cause
  FROM measured
  WINDOW same AS (PARTITION BY rowkey, DIV(micros, 1000), flaw)
)`, strings.Join(flaws, "\n    "), strings.Join(conflicts, "\n    "))
}

// totalLength adds by halves, so that a wide row does not nest too deeply to parse.
func totalLength(names []string) string {
	if len(names) == 1 {
		return "LENGTH(" + names[0] + ")"
	}
	return "(" + totalLength(names[:len(names)/2]) + " + " + totalLength(names[len(names)/2:]) + ")"
}

func reference(source cells.Source) string {
	path := "staged"
	for _, name := range source.Path {
		path += "." + identifier(name)
	}
	return path
}

// storedBytes is the SQL for the bytes that package cells gives a value.
func storedBytes(source cells.Source, encoding config.Encoding) string {
	value, binary := reference(source), encoding == config.EncodingBinary
	switch t := source.Type; {
	case t == cells.Bytes:
	case t == cells.Int64 && binary:
		value = fmt.Sprintf("FROM_HEX(FORMAT('%%08x%%08x', (%s >> 32) & 0xFFFFFFFF, %[1]s & 0xFFFFFFFF))", value)
	case t == cells.Bool && binary:
		value = fmt.Sprintf(`CASE %s WHEN TRUE THEN b'\x01' WHEN FALSE THEN b'\x00' END`, value)
	case t == cells.String:
		value = "CAST(" + value + " AS BYTES)"
	case t == cells.Timestamp:
		value = "CAST(" + timeText(value) + " AS BYTES)"
	case t == cells.Decimal:
		value = fmt.Sprintf(`CAST(REGEXP_REPLACE(CAST(%s AS STRING), r'(\.\d*[1-9])0+$|\.0+$', r'\1') AS BYTES)`, value)
	default:
		value = "CAST(CAST(" + value + " AS STRING) AS BYTES)"
	}
	return "IFNULL(" + value + ", b'')"
}

// timeText is the SQL for RFC 3339 with no trailing zeros.
func timeText(value string) string {
	return `REGEXP_REPLACE(FORMAT_TIMESTAMP('%E4Y-%m-%dT%H:%M:%E6SZ', ` + value + `, 'UTC'), r'\.?0+Z$', 'Z')`
}
