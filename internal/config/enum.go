package config

// enum is a setting with a fixed set of values.
type enum interface{ choices() []string }

func (Engine) choices() []string { return texts(EngineDuckDB, EngineBigQuery, EngineExport) }

func (Mode) choices() []string { return texts(ModeMerge, ModeSnapshot) }

func (Encoding) choices() []string { return texts(EncodingText, EncodingBinary) }

func (Nulls) choices() []string { return texts(NullsEmpty, NullsSkip, NullsDelete) }

func (Format) choices() []string {
	return texts(FormatCSV, FormatTSV, FormatJSONL, FormatJSON, FormatParquet)
}

func (ColumnType) choices() []string {
	return texts(TypeString, TypeInt64, TypeFloat64, TypeBool, TypeNumeric, TypeDate, TypeTimestamp)
}

// aliased is an enum whose values have other names too.
type aliased interface{ aliases() map[string]string }

func (ColumnType) aliases() map[string]string {
	return map[string]string{
		"text": string(TypeString), "varchar": string(TypeString),
		"int": string(TypeInt64), "integer": string(TypeInt64), "bigint": string(TypeInt64),
		"double": string(TypeFloat64), "float": string(TypeFloat64),
		"boolean": string(TypeBool),
		"decimal": string(TypeNumeric),
	}
}

func (Format) aliases() map[string]string { return map[string]string{"ndjson": string(FormatJSONL)} }

func texts[T ~string](values ...T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}
