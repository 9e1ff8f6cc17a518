package config

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxValues bounds what a small file can grow into through YAML aliases.
const maxValues = 200_000

// decoder fills the config types from YAML. The library's own decoder would
// not say where each setting is, nor what a misspelt one should have been.
type decoder struct{ values int }

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// spend counts one value, and reports whether to go on.
func (d *decoder) spend(s *setting) bool {
	if d.values++; d.values == maxValues {
		s.notef(s.line(), "the file has more than %d values once its aliases are expanded", maxValues)
		s.report.failed[""] = true
	}
	return d.values < maxValues
}

func (d *decoder) decode(s *setting, n *yaml.Node, v reflect.Value) {
	if !d.spend(s) {
		return
	}
	n = resolve(n)
	if v.Kind() == reflect.Pointer {
		if v.IsNil() {
			v.Set(reflect.New(v.Type().Elem()))
		}
		v = v.Elem()
	}
	switch {
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[Pattern]():
		d.decodeStruct(s, n, v)
	case v.Kind() == reflect.Map:
		d.decodeMap(s, n, v)
	case v.Kind() == reflect.Slice:
		d.decodeList(s, n, v)
	case isNull(n):
		s.failf("has no value; give one or remove the setting")
	case n.Kind != yaml.ScalarNode:
		s.failf("want a single value; put quotes around text that starts with { or [")
	case !strings.HasPrefix(n.ShortTag(), "!!"):
		s.failf("YAML takes %.40q for a tag; put quotes around text that starts with !", n.Tag)
	default:
		if err := decodeScalar(n, v); err != nil {
			s.failf("%v", err)
		}
	}
}

type entry struct{ key, value *yaml.Node }

// entries lists a mapping's own entries, then those that `<<` merges in.
func (d *decoder) entries(s *setting, n *yaml.Node) []entry {
	var all []entry
	owner := map[string]*yaml.Node{}
	visited := map[*yaml.Node]bool{}
	var add func(*yaml.Node)
	add = func(mapping *yaml.Node) {
		if mapping = resolve(mapping); visited[mapping] || isNull(mapping) {
			return
		}
		visited[mapping] = true
		if mapping.Kind != yaml.MappingNode {
			s.failf("want `name: value` pairs, with a space after each colon")
			return
		}
		var merged []*yaml.Node
		for i := 0; i < len(mapping.Content) && d.spend(s); i += 2 {
			key, value := resolve(mapping.Content[i]), mapping.Content[i+1]
			switch {
			case key.Kind != yaml.ScalarNode:
				s.notef(key.Line, "want a name before the colon; put quotes around one that starts with { or [")
			case key.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
				merged = append(merged, value.Content...)
			case key.ShortTag() == "!!merge":
				merged = append(merged, value)
			case owner[key.Value] == mapping:
				s.at(key.Value).notef(key.Line, "is written twice")
			case owner[key.Value] == nil:
				owner[key.Value] = mapping
				s.report.lines[s.at(key.Value).path] = key.Line
				all = append(all, entry{key, value})
			}
		}
		for _, other := range merged {
			if d.spend(s) {
				add(other)
			}
		}
	}
	add(n)
	return all
}

// settingsOf maps the names of a struct's settings to their fields.
func settingsOf(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for field := range t.Fields() {
		if name := field.Tag.Get("yaml"); name != "-" && name != "" {
			fields[name] = field
		}
	}
	return fields
}

func (d *decoder) decodeStruct(s *setting, n *yaml.Node, v reflect.Value) {
	fields := settingsOf(v.Type())
	for _, e := range d.entries(s, n) {
		if field, ok := fields[e.key.Value]; ok {
			d.decode(s.at(e.key.Value), e.value, v.FieldByIndex(field.Index))
		} else {
			unknownSetting(s, e.key.Value, fields)
		}
	}
}

func unknownSetting(s *setting, key string, fields map[string]reflect.StructField) {
	names := slices.Sorted(maps.Keys(fields))
	for _, name := range names {
		if t := fields[name].Type; t.Kind() == reflect.Struct && settingsOf(t)[key].Name != "" {
			s.at(key).failf("unknown setting here; it belongs under %q", name)
			if meant := s.at(name, key); !meant.written() {
				meant.excuse()
			}
			return
		}
	}
	s.at(key).failf("unknown setting; %s", suggest(key, names))
	if name, ok := nearest(key, names); ok && !s.at(name).written() {
		s.at(name).excuse()
	}
}

func (d *decoder) decodeMap(s *setting, n *yaml.Node, v reflect.Value) {
	for _, e := range d.entries(s, n) {
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		value := newEntry(v.Type().Elem(), e.key.Value).Elem()
		d.decode(s.at(e.key.Value), e.value, value)
		v.SetMapIndex(reflect.ValueOf(e.key.Value), value)
	}
}

func (d *decoder) decodeList(s *setting, n *yaml.Node, v reflect.Value) {
	if n.Kind != yaml.SequenceNode {
		s.failf("want a list, such as [a, b]")
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		d.decode(s, item, v.Index(i))
	}
}

// decodeScalar goes by the text as written, so that `table: 007` keeps its
// zeros and `max_jobs: 010` is ten.
func decodeScalar(n *yaml.Node, v reflect.Value) (err error) {
	text := n.Value
	want := func(what string, err error) error {
		if err != nil {
			return fmt.Errorf("want %s, not %.80q", what, text)
		}
		return nil
	}
	switch p := v.Addr().Interface().(type) {
	case *Pattern:
		*p, err = ParsePattern(text)
		return err
	case *time.Duration:
		*p, err = time.ParseDuration(text)
		return want("a duration with its unit, such as 20ms, 30s, 5m or 6h", err)
	case *bool:
		return want("true or false", n.Decode(p))
	case *float64:
		*p, err = strconv.ParseFloat(text, 64)
		return want("a number", err)
	case *int, *int64:
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, v.Type().Bits())
		v.SetInt(number)
		return want("a whole number", err)
	case enum:
		return decodeEnum(text, p, v)
	}
	if v.Kind() != reflect.String {
		return errors.ErrUnsupported
	}
	v.SetString(text)
	return nil
}

func decodeEnum(text string, e enum, v reflect.Value) error {
	value := strings.ToLower(text)
	if a, ok := e.(aliased); ok && a.aliases()[value] != "" {
		value = a.aliases()[value]
	}
	if !slices.Contains(e.choices(), value) {
		return fmt.Errorf("unknown value %.80q; %s", text, suggest(text, e.choices()))
	}
	v.SetString(value)
	return nil
}
