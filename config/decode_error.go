package config

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// annotateDecodeError adds to a decoding error the line number, the key, and the valid keys or the expected type.
func annotateDecodeError(file string, err error) error {
	if unknownKeys, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		var keyErrors []error
		for _, key := range unknownKeys.Errors {
			line, _ := key.Position()
			name := strings.Join(key.Key(), ".")
			keyErrors = append(keyErrors, fmt.Errorf("%s:%d: unknown key %q; %s", file, line, name, describeValidKeys(key.Key())))
		}
		return errors.Join(keyErrors...)
	}
	decodeError, ok := errors.AsType[*toml.DecodeError](err)
	if !ok {
		return fmt.Errorf("%s: %w", file, err)
	}
	line, _ := decodeError.Position()
	cause := strings.TrimPrefix(decodeError.Error(), "toml: ")
	switch expectedType, knownPrefix := resolveKey(decodeError.Key()); {
	case strings.HasSuffix(cause, "at start of value"):
		cause += `; write a string in straight quotes, "like this"`
	case strings.HasPrefix(cause, "cannot decode") && len(knownPrefix) == len(decodeError.Key()):
		cause = "it must be " + describeType(expectedType)
	}
	if key := decodeError.Key(); len(key) > 0 {
		cause = fmt.Sprintf("key %q: %s", strings.Join(key, "."), cause)
	}
	return fmt.Errorf("%s:%d: %s", file, line, cause)
}

// describeValidKeys describes the valid keys of the table that does not contain key.
func describeValidKeys(key toml.Key) string {
	table, knownPrefix := resolveKey(key)
	var names []string
	for _, field := range listTOMLFields(table) {
		names = append(names, field.Tag.Get("toml"))
	}
	location := "the top of the file"
	if len(knownPrefix) > 0 {
		location = strings.Join(knownPrefix, ".")
	}
	text := fmt.Sprintf("%s takes %s", location, strings.Join(names, ", "))
	if value, topLevelKey := resolveKey(key[len(key)-1:]); len(topLevelKey) > 0 && len(knownPrefix) > 0 && len(listTOMLFields(value)) == 0 {
		text += fmt.Sprintf("; the bot's own %s belongs above the first table", topLevelKey[0])
	}
	return text
}

// resolveKey returns the Go type of the longest prefix of key that exists in Settings, and that prefix.
func resolveKey(key toml.Key) (reflect.Type, toml.Key) {
	currentType := reflect.TypeFor[Settings]()
	for i, name := range key {
		fields := listTOMLFields(currentType)
		fieldIndex := slices.IndexFunc(fields, func(f reflect.StructField) bool { return strings.EqualFold(f.Tag.Get("toml"), name) })
		if fieldIndex < 0 {
			return currentType, key[:i]
		}
		currentType = fields[fieldIndex].Type
	}
	return currentType, key
}

// listTOMLFields returns the TOML fields of a table type or an array of tables.
func listTOMLFields(table reflect.Type) []reflect.StructField {
	if table.Kind() == reflect.Slice {
		table = table.Elem()
	}
	if table.Kind() != reflect.Struct {
		return nil
	}
	return slices.DeleteFunc(reflect.VisibleFields(table), func(f reflect.StructField) bool { return f.Tag.Get("toml") == "" })
}

// describeType names a Go type in TOML's terms.
func describeType(expectedType reflect.Type) string {
	switch kind := expectedType.Kind(); {
	case expectedType == reflect.TypeFor[Duration]():
		return `a duration, such as "90s"`
	case kind == reflect.String:
		return `a string, "like this"`
	case kind == reflect.Bool:
		return "true or false, without quotes"
	case kind == reflect.Map || len(listTOMLFields(expectedType)) > 0:
		return "a table"
	case kind == reflect.Slice:
		return `a list, ["like", "this"]`
	}
	return "an integer, without quotes"
}
