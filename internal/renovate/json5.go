package renovate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/sebumi/sebumi/internal/fault"
)

var (
	json5Token = regexp.MustCompile(`(?s)//[^\r\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\\r\n|\\.)*"|'(?:[^'\\\n]|\\\r\n|\\.)*'|[\pL\pN_$.+-]+|[\s\pZ\x{FEFF}]+|.`)
	json5Part  = regexp.MustCompile(`(?s)\\x[0-9a-fA-F]{2}|\\\r\n|\\.|["\x00-\x1f]`)
	json5Word  = regexp.MustCompile(`^[\pL\pN_$.+-]`)
	json5Space = regexp.MustCompile(`^(//|/\*|[\s\pZ\x{FEFF}])`)
)

// decodeJSON5 reads JSON, JSONC and JSON5 by rewriting them as JSON with the same lines.
func decodeJSON5(file string, content []byte) (object, error) {
	var out []string
	last := -1
	for _, token := range json5Token.FindAllString(string(content), -1) {
		breaks := strings.Repeat("\n", strings.Count(token, "\n"))
		switch {
		case json5Space.MatchString(token):
			out = append(out, " "+breaks)
			continue
		case len(token) > 1 && (token[0] == '"' || token[0] == '\''):
			token = `"` + json5Part.ReplaceAllStringFunc(token[1:len(token)-1], jsonEscape) + `"` + breaks
		case last < 0:
		case token == ":" && json5Word.MatchString(out[last]):
			out[last] = `"` + out[last] + `"`
		case (token == "}" || token == "]") && out[last] == ",":
			out[last] = ""
		}
		if last >= 0 && json5Word.MatchString(out[last]) {
			out[last] = jsonNumber(out[last])
		}
		out, last = append(out, token), len(out)
	}
	text := []byte(strings.Join(out, ""))
	var decoded object
	if len(bytes.TrimSpace(text)) == 0 {
		return decoded, nil
	}
	if err := json.Unmarshal(text, &decoded); err != nil {
		return nil, cmp.Or(fault.InJSON(file, text, err), fault.At(file, 1, "Renovate's settings must be an object"))
	}
	return decoded, nil
}

func jsonEscape(part string) string {
	switch {
	case part == `"`:
		return `\"`
	case len(part) == 1:
		return `\u00` + strconv.FormatInt(int64(part[0])+0x100, 16)[1:]
	case part[1] == 'x' && len(part) == 4:
		return `\u00` + part[2:]
	case part[1] == '\n' || part[1] == '\r':
		return ""
	case strings.ContainsAny(part[1:2], `"\/bfnrtu`):
		return part
	}
	return part[1:]
}

func jsonNumber(word string) string {
	if n, err := strconv.ParseInt(word, 0, 64); err == nil {
		return strconv.FormatInt(n, 10)
	}
	if n, err := strconv.ParseFloat(word, 64); err == nil {
		return strconv.FormatFloat(n, 'f', -1, 64)
	}
	return word
}

// object is settings whose keys are taken out as they are understood.
type object map[string]json.RawMessage

// list is a list of strings that may be written as one string.
type list []string

func (l *list) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		text = []byte("[" + string(text) + "]")
	}
	return json.Unmarshal(text, (*[]string)(l))
}
