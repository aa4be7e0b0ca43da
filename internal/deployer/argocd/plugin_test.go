package argocd

import (
	"strings"
	"testing"

	"github.com/sebumi/sebumi/internal/model"
)

func TestPlaceholdersForVault(t *testing.T) {
	for _, c := range []struct {
		annotations, value string
		filled             bool
	}{{"", "<path:kv/data/web#host>", true}, {"avp.kubernetes.io/path: kv/data/web", "<host>", true}, {"", "<html>", false}} {
		objects, err := model.Parse("", []byte(
			"{apiVersion: v1, kind: ConfigMap, metadata: {name: c, annotations: {"+c.annotations+"}}, data: {a: 'www."+c.value+"'}}"))
		if err != nil {
			t.Fatal(err)
		}
		got := withPlaceholders(model.Output{Objects: objects}).Objects[0].Text("data", "a")
		if strings.HasPrefix(got, "www."+model.Placeholder) != c.filled || objects[0].Text("data", "a") != "www."+c.value {
			t.Errorf("%s becomes %s", c.value, got)
		}
	}
}
