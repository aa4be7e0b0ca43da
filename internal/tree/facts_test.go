package tree

import (
	"slices"
	"strings"
	"testing"

	"github.com/sebumi/sebumi/internal/testkit/testenv"
)

var (
	opened []string
	shout  = NewFact(func(text []byte) string {
		opened = append(opened, string(text))
		return strings.ToUpper(strings.TrimSpace(string(text)))
	})
)

// ask is one run. It gives what that has learnt.
func ask(t *testing.T, dir string, learnt []byte, name, want string, wantOpened ...string) []byte {
	t.Helper()
	files := must(Dir(t.Context(), dir))
	files.Recall(learnt)
	opened = nil
	if having := files.Having(shout); !slices.Contains(having, name) || slices.Contains(having, "empty.yaml") {
		t.Errorf("the files with the fact are %q", having)
	}
	slices.Sort(opened)
	if got := slices.Compact(opened); !slices.Equal(got, wantOpened) {
		t.Errorf("it opened %q, and not %q", got, wantOpened)
	}
	if got := files.Fact(shout, name); got != want {
		t.Errorf("the fact of %s is %q, and not %q", name, got, want)
	}
	return files.Learnt()
}

func TestALaterRunOpensOnlyWhatChanged(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{"a.yaml": "a", "b.json": "b", "empty.yaml": " ", "notes.txt": "n"})
	testenv.Commit(t, dir)
	learnt := ask(t, dir, []byte("damaged"), "a.yaml", "A", " ", "a", "b")
	if ask(t, dir, learnt, "b.json", "B") != nil {
		t.Error("a run that opened nothing has something to store")
	}
	testenv.Write(t, dir, map[string]string{"a.yaml": "edited"})
	ask(t, dir, learnt, "a.yaml", "EDITED", "edited")
}

func TestAFileThatIsSavedDuringARunIsNotRemembered(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{"a.yaml": "a", "b.yaml": "b"})
	testenv.Commit(t, dir)
	files := must(Dir(t.Context(), dir))
	testenv.Write(t, dir, map[string]string{"a.yaml": "saved"})
	files.Having(shout)
	testenv.Git(t, dir, "checkout", "a.yaml")
	ask(t, dir, files.Learnt(), "a.yaml", "A", "a")
}

func TestAFileIsOpenedAgainOnceAFilterDecryptsIt(t *testing.T) {
	dir := t.TempDir()
	testenv.Write(t, dir, map[string]string{"a.yaml": "n", "b.yaml": "b", ".gitattributes": "a.yaml filter=crypt\n"})
	testenv.Commit(t, dir)
	learnt := ask(t, dir, nil, "a.yaml", "N", "b", "n")
	testenv.Git(t, dir, "config", "filter.crypt.clean", "tr a n")
	testenv.Write(t, dir, map[string]string{"a.yaml": "a"})
	ask(t, dir, learnt, "a.yaml", "A", "a")
}
