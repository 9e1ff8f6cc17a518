package simbq

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
)

// functionsSQL defines bq_NAME for each GoogleSQL function that DuckDB lacks or treats differently.
//
//go:embed functions.sql
var functionsSQL string

// translate writes GoogleSQL as DuckDB's SQL. What it does not know passes through.
func translate(ns nodes) string {
	var out strings.Builder
	for i := 0; i < len(ns); {
		sql, used := translateNext(ns[:i], ns[i:])
		if i > 0 && !ns[i].is(".", "(", "[") && !ns[i-1].is(".") {
			out.WriteByte(' ')
		}
		out.WriteString(sql)
		i += used
	}
	return out.String()
}

// translateNext translates the construct that starts ns, and says how many nodes that took.
func translateNext(before, ns nodes) (sql string, used int) {
	previous, n, next := before.at(len(before)-1), ns[0], ns.at(1)
	switch {
	case n.kind == str:
		return quoteString(n.text), 1
	case n.kind == ready, n.kind == symbol:
		return n.text, 1
	case n.is("["):
		return "[" + subscript(previous, n.children) + "]", 1
	case n.is("("):
		return "(" + translate(n.children) + ")", 1
	case previous.is(".", "AS") && n.kind == quoted:
		return quoteName(n.text), 1
	case previous.is("."):
		return n.text, 1
	case n.is("UNNEST") && next.is("("):
		return unnest(previous, ns)
	case n.kind == quoted, previous.is("FROM", "JOIN") && next.is(".", "-") && (previous.is("JOIN") || before.index("SELECT") >= 0):
		return path(previous, ns)
	case n.is("TIMESTAMP", "DATETIME", "NUMERIC", "BIGNUMERIC", "JSON") && next.kind == str:
		return "CAST(" + quoteString(next.text) + " AS " + scalarType(n.text) + ")", 2
	case n.is("STRUCT", "ARRAY") && next.is("<"):
		if end := slices.IndexFunc(ns, func(n node) bool { return n.kind == group }); end > 0 {
			values := translate(ns[end : end+1])
			if ns[end].is("(") {
				values = "row" + values
			}
			return "CAST(" + values + " AS " + duckType(ns[:end]) + ")", end + 1
		}
	case n.is("INTERVAL") && next.kind != str:
		if end := slices.IndexFunc(ns[1:], isDatePart); end > 0 {
			return "INTERVAL (" + translate(ns[1:end+1]) + ") " + ns[end+1].text, end + 2
		}
	case n.is("SAFE") && next.is(".") && ns.at(3).is("("):
		return "TRY(" + call(ns[2].text, ns[3].children) + ")", 4
	case n.is("EXCEPT") && previous.is("*"):
		return "EXCLUDE", 1
	case next.is("("):
		return call(n.text, next.children), 2
	}
	return n.text, 1
}

func isDatePart(n node) bool {
	return n.is("MICROSECOND", "MILLISECOND", "SECOND", "MINUTE", "HOUR", "DAY", "WEEK", "MONTH", "QUARTER", "YEAR")
}

// path translates a dotted name, less the project if it is a table's.
func path(previous node, ns nodes) (sql string, used int) {
	whole := ns[0].text
	isTable := previous.is("FROM", "JOIN")
	for used = 1; isTable && (ns.at(used).is(".", "-") || ns.at(used-1).is(".", "-")) && used < len(ns); used++ {
		whole += ns[used].text
	}
	parts := strings.Split(whole, ".")
	parts = parts[max(0, len(parts)-2):]
	for i, part := range parts {
		parts[i] = quoteName(part)
	}
	return strings.Join(parts, "."), used
}

// subscript translates what is in square brackets. DuckDB counts from 1.
func subscript(previous node, inner nodes) string {
	switch {
	case inner.at(0).is("OFFSET", "SAFE_OFFSET") && inner.at(1).is("("):
		return translate(inner[1:]) + " + 1"
	case inner.at(0).is("ORDINAL", "SAFE_ORDINAL") && inner.at(1).is("("):
		return translate(inner[1:])
	case len(inner) == 1 && inner[0].kind == ready && previous.kind != symbol && previous.text != "" && !previous.is("SELECT", "THEN", "ELSE", "ARRAY"):
		return inner[0].text + " + 1"
	}
	return translate(inner)
}

// unnest translates UNNEST(array) [[AS] element] [WITH OFFSET [[AS] position]].
func unnest(previous node, ns nodes) (sql string, used int) {
	array, used := translate(ns[1].children), 2
	if previous.is("IN") {
		return "(SELECT unnest(" + array + "))", used
	}
	alias := func() string {
		if ns.at(used).is("AS") {
			used++
		}
		if n := ns.at(used); n.kind == quoted || n.kind == word && !n.is("WITH", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT",
			"QUALIFY", "WINDOW", "UNION", "INTERSECT", "EXCEPT", "JOIN", "CROSS", "LEFT", "RIGHT", "FULL", "INNER", "ON", "USING") {
			used++
			return " AS " + quoteName(n.text)
		}
		return ""
	}
	sql = "unnest(" + array + ", max_depth := 2)" // with no name, a struct's members are the columns
	if element := alias(); element != "" {
		sql = "unnest(" + array + ")" + element
	}
	if ns.at(used).is("WITH") && ns.at(used+1).is("OFFSET") {
		used += 2
		sql += ", generate_subscripts(" + array + ", 1) - 1" + alias()
	}
	return "(SELECT " + sql + ")", used
}

// call translates a word and the brackets after it.
func call(function string, inner nodes) string {
	lower, arguments := strings.ToLower(function), inner.split(",")
	switch lower {
	case "cast", "safe_cast":
		if as := inner.index("AS"); as > 0 {
			sql := cast(translate(inner[:as]), duckType(inner[as+1:]))
			if lower == "safe_cast" {
				sql = "TRY(" + sql + ")"
			}
			return sql
		}
	case "struct":
		return "struct_pack(" + members(arguments) + ")"
	case "concat": // DuckDB's skips NULLs
		var parts []string
		for _, argument := range arguments {
			parts = append(parts, "("+translate(argument)+")")
		}
		return "(" + strings.Join(parts, " || ") + ")"
	case "array_agg":
		if limit := inner.index("LIMIT"); limit > 0 {
			return "list_slice(" + call(function, inner[:limit]) + ", 1, " + translate(inner[limit+1:]) + ")"
		} else if ignore := inner.index("IGNORE"); ignore > 0 && inner.at(ignore+1).is("NULLS") {
			return "list_filter(" + call(function, slices.Concat(inner[:ignore], inner[ignore+2:])) + ", lambda e: e IS NOT NULL)"
		}
	case "format_timestamp", "format_date", "parse_timestamp", "parse_date":
		if len(arguments) > 1 {
			return timeCall(lower, arguments)
		}
	case "format":
		function = "printf"
	case "logical_and", "logical_or":
		function = strings.Replace(lower, "logical", "bool", 1)
	}
	if !strings.Contains(functionsSQL, "MACRO bq_"+lower+"(") {
		return function + "(" + translate(inner) + ")"
	}
	var translated []string
	for i, argument := range arguments {
		if i > 0 && len(argument) == 1 && isDatePart(argument[0]) && (strings.HasSuffix(lower, "_trunc") || i == 2 && strings.HasSuffix(lower, "_diff")) {
			argument = nodes{{kind: str, text: argument[0].text}}
		}
		translated = append(translated, translate(argument))
	}
	return "bq_" + lower + "(" + strings.Join(translated, ", ") + ")"
}

// timeCall does for these functions what a macro cannot: DuckDB wants a constant format.
func timeCall(function string, arguments []nodes) string {
	format, value, zone := "time_format("+translate(arguments[0])+")", translate(arguments[1]), "'UTC'"
	if len(arguments) > 2 {
		zone = translate(arguments[2])
	}
	switch function {
	case "parse_timestamp":
		return "timezone(" + zone + ", strptime(" + value + ", " + format + "))"
	case "parse_date":
		return "CAST(strptime(" + value + ", " + format + ") AS DATE)"
	}
	return "strftime(local_time(" + value + ", " + zone + "), " + format + ")"
}

func cast(value, duckType string) string {
	switch duckType {
	case "VARCHAR":
		return "bq_string(" + value + ")"
	case "BLOB":
		return "bq_bytes(" + value + ")"
	}
	return "CAST(" + value + " AS " + duckType + ")"
}

// members names each argument of STRUCT as GoogleSQL does.
func members(arguments []nodes) string {
	var named []string
	for i, argument := range arguments {
		last, name := len(argument)-1, fmt.Sprint("_field_", i+1)
		if argument.at(last - 1).is("AS") {
			name, argument = argument[last].text, argument[:last-1]
		} else if k := argument[last].kind; (k == word || k == quoted) && (last == 0 || argument[last-1].is(".")) {
			name = argument[last].text
		}
		named = append(named, quoteName(name)+" := "+translate(argument))
	}
	return strings.Join(named, ", ")
}

// duckType translates a type, such as ARRAY<STRUCT<a INT64>>.
func duckType(ns nodes) string {
	var out string
	var closers []string
	for i, n := range ns {
		switch {
		case n.is("ARRAY"):
			closers = append(closers, "[]")
		case n.is("STRUCT"):
			out, closers = out+"STRUCT(", append(closers, ")")
		case n.is(">", ">>"):
			for range min(len(n.text), len(closers)) {
				out, closers = out+closers[len(closers)-1], closers[:len(closers)-1]
			}
		case n.is(","):
			out += ", "
		case n.kind != word && n.kind != quoted:
		case ns.at(i+1).kind == word:
			out += quoteName(n.text) + " "
		default:
			out += scalarType(n.text)
		}
	}
	return out
}

func scalarType(name string) string {
	switch name = strings.ToUpper(name); name {
	case "STRING":
		return "VARCHAR"
	case "BYTES":
		return "BLOB"
	case "INT64", "INT", "INTEGER", "SMALLINT", "BIGINT", "TINYINT", "BYTEINT":
		return "BIGINT"
	case "FLOAT64":
		return "DOUBLE"
	case "NUMERIC", "DECIMAL":
		return "DECIMAL(38, 9)"
	case "BIGNUMERIC", "BIGDECIMAL": // as near as DuckDB comes
		return "DECIMAL(38, 18)"
	case "TIMESTAMP":
		return "TIMESTAMPTZ"
	case "DATETIME":
		return "TIMESTAMP"
	case "BOOL", "BOOLEAN", "DATE", "TIME", "JSON", "INTERVAL":
		return name
	}
	return quoteName(name)
}
