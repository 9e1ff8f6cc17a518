package bigquery

import (
	"fmt"
	"strings"
	"unicode"

	bq "google.golang.org/api/bigquery/v2"
)

// stringLiteral writes text as a GoogleSQL string.
func stringLiteral(text string) string { return quote(text, '\'') }

// identifier writes name so that GoogleSQL takes it as one name, whatever it holds.
func identifier(name string) string { return quote(name, '`') }

func tableName(t *bq.TableReference) string {
	return identifier(t.ProjectId + "." + t.DatasetId + "." + t.TableId)
}

// quote relies on strings and quoted names having the same escapes.
func quote(text string, mark rune) string {
	var out strings.Builder
	out.WriteRune(mark)
	for _, r := range text {
		switch {
		case r == mark || r == '\\':
			out.WriteByte('\\')
			out.WriteRune(r)
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			fmt.Fprintf(&out, `\U%08x`, r)
		}
	}
	out.WriteRune(mark)
	return out.String()
}
