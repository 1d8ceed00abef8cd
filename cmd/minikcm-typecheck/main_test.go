package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

const widgets = `{"components": {"schemas": {"Widget": {
	"type": "object", "properties": {"size": {"type": "integer"}},
	"x-kubernetes-group-version-kind": [{"group": "shop.example", "version": "v1", "kind": "Widget"}]}}}}`

func TestRun(t *testing.T) {
	for _, row := range []struct {
		name, expression, path string
		wantWarning            string
		wantLacksSchema        bool
	}{
		{name: "a field of the schema compiles", expression: "object.size < 5", path: "apis/shop.example/v1"},
		{name: "another field is named", expression: "object.weight < 5", path: "apis/shop.example/v1", wantWarning: "weight"},
		{name: "a wrong type is found", expression: "object.size == 'large'", path: "apis/shop.example/v1", wantWarning: "Kind=Widget"},
		{name: "a kind without a schema is skipped", expression: "object.weight < 5", path: "apis/other/v1", wantLacksSchema: true},
	} {
		t.Run(row.name, func(t *testing.T) {
			input := fmt.Sprintf(`{"Policy": {"spec": {"validations": [{"expression": %q}], "matchConstraints": {"resourceRules": [
				{"apiGroups": ["shop.example"], "apiVersions": ["v1"], "resources": ["widgets"]}]}}},
				"Kinds": [{"Group": "shop.example", "Version": "v1", "Kind": "Widget", "Resource": "widgets"}],
				"Documents": {%q: %s}}`, row.expression, row.path, widgets)
			var output bytes.Buffer
			if err := run(strings.NewReader(input), &output); err != nil {
				t.Fatal(err)
			}
			var got verdict
			if err := json.Unmarshal(output.Bytes(), &got); err != nil {
				t.Fatal(err)
			}
			warned := len(got.Warnings) == 1 && strings.Contains(got.Warnings[0].Warning, row.wantWarning)
			if warned != (row.wantWarning != "") || got.LacksSchema != row.wantLacksSchema {
				t.Errorf("the verdict is %+v", got)
			}
		})
	}
}

func TestAQuestionThatIsNotJSONIsNamed(t *testing.T) {
	if err := run(strings.NewReader("policy"), &bytes.Buffer{}); err == nil || !strings.Contains(err.Error(), "reading the question") {
		t.Errorf("the error is %v", err)
	}
}
