package config

import (
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
)

const referenceFile = "../docs/settings.toml"

func TestSettingsReferenceLoads(t *testing.T) {
	if _, err := Load(referenceFile); err != nil {
		t.Error(err)
	}
}

func TestSettingsReferenceListsEveryKey(t *testing.T) {
	reference, err := os.ReadFile(referenceFile)
	if err != nil {
		t.Fatal(err)
	}
	listedKeys := parseListedKeys(string(reference))
	// A struct that several tables share, such as MailServer, is described under one of them.
	isListed := map[string]bool{}
	visitKeys(reflect.TypeFor[Settings](), "", func(fieldName, key string) {
		if prefix, isEnvironmentKey := strings.CutSuffix(key, "_env"); isEnvironmentKey {
			key = prefix + "_file"
		}
		isListed[fieldName] = isListed[fieldName] || listedKeys[key]
	})
	for fieldName, listed := range isListed {
		if !listed {
			t.Errorf("%s does not list the key of %s", referenceFile, fieldName)
		}
	}
}

// parseListedKeys returns the dotted keys in reference, including those that are commented out.
func parseListedKeys(reference string) map[string]bool {
	keys, tablePrefix := map[string]bool{}, ""
	for _, match := range regexp.MustCompile(`(?m)^(?:\[+([\w.]+)\]|(?:# )?(\w+) = )`).FindAllStringSubmatch(reference, -1) {
		if table, key := match[1], match[2]; table != "" {
			tablePrefix = table + "."
		} else {
			keys[tablePrefix+key] = true
		}
	}
	return keys
}

// visitKeys calls visit with the qualified Go name and the dotted key of each value in table and its subtables.
func visitKeys(table reflect.Type, tablePrefix string, visit func(fieldName, key string)) {
	for field := range table.Fields() {
		fieldType, key := field.Type, tablePrefix+field.Tag.Get("toml")
		if fieldType.Kind() == reflect.Slice {
			fieldType = fieldType.Elem()
		}
		switch {
		case field.Anonymous:
			visitKeys(fieldType, tablePrefix, visit)
		case fieldType.Kind() == reflect.Struct && fieldType != reflect.TypeFor[Duration]():
			visitKeys(fieldType, key+".", visit)
		default:
			visit(table.Name()+"."+field.Name, key)
		}
	}
}
