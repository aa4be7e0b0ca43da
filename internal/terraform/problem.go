package terraform

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	tfjson "github.com/hashicorp/terraform-json"
)

// problem is one error of Terraform's, without the source lines and the values that it quotes.
type problem struct {
	summary, detail string
	address, file   string
	line            int
}

func (p problem) String() string { return strings.TrimSuffix(p.summary+": "+p.detail, ": ") }

// problems is the error of a command that Terraform itself refused.
type problems []problem

func (ps problems) Error() string {
	texts := make([]string, len(ps))
	for i, p := range ps {
		texts[i] = p.String()
	}
	return strings.Join(texts, "; ")
}

// has leaves lines out, since an edit above a fault moves it.
func (ps problems) has(p problem) bool {
	return slices.ContainsFunc(ps, func(other problem) bool {
		other.line = p.line
		return other == p
	})
}

// kind tells problems apart by their words, which is all that Terraform gives.
type kind func() *regexp.Regexp

func newKind(pattern string) kind {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?i)" + pattern) })
}

const connectionWords = `--offline|dial tcp|no such host|connection (refused|reset)|i/o timeout|deadline exceeded|Client\.Timeout|TLS handshake|x509:|` +
	`could not (connect|resolve host)|failed to connect|network is unreachable|giving up after|service unreachable|discovery document|` +
	`too many requests|bad gateway|service unavailable|internal server error`

const accessWords = `credential|unauthori[sz]ed|forbidden|access ?denied|authenticat|permission denied|could not read username|\b40[13]\b`

var (
	noConnection = newKind(connectionWords + "|" + accessWords)
	noAccess     = newKind(connectionWords + "|" + accessWords + `|no configuration has been provided|no client config|invalid provider configuration|az login|cluster unreachable|` +
		`^Saving a generated plan is currently not supported`)
	noValue          = newKind(`^No value for required variable|^Unassigned variable`)
	providerDownload = newKind(`provider`)
	stateLocked      = newKind(`(acquiring the state lock|locking state).*Lock Info`)
	legacyState      = newKind(`Invalid legacy provider address`)
	wrongBackend     = newKind(`^(Unsupported (argument|block type|backend type)|Invalid backend (type|configuration argument)|Variables not allowed)`)
	// ownWords are the problems whose text is the repository's, and may hold any word.
	ownWords = newKind(`^(Resource (pre|post)condition failed|Invalid value for (input )?variable|Module output value precondition|` +
		`Unsupported |Invalid (function|index|reference)|Reference to |Missing required argument|Error in function call|Unreadable module)`)
)

func (k kind) matches(p problem) bool { return k().MatchString(p.String()) }

func (ps problems) any(k kind) bool { return slices.ContainsFunc(ps, k.matches) }

// outside reports whether all problems are of these kinds, and so lie outside the repository.
func (ps problems) outside(kinds ...kind) bool {
	return len(ps) > 0 && !slices.ContainsFunc(ps, func(p problem) bool {
		return ownWords.matches(p) || !slices.ContainsFunc(kinds, func(k kind) bool { return k.matches(p) })
	})
}

var (
	diagnosticStart = regexp.MustCompile(`(?m)^(Error|Warning): `)
	diagnosticPlace = regexp.MustCompile(`(?m)^  on (.+?) line (\d+)(?:, in .*)?:$`)
	diagnosticOwner = regexp.MustCompile(`(?m)^  with (.+),$`)
	oldPlace        = regexp.MustCompile(`(\S+\.tf): At (\d+):`)
)

// readProblems reads the text form, which every version and command has.
func (s *sandbox) readProblems(output string) problems {
	output = strings.ReplaceAll(output, "\r", "")
	var found problems
	starts := diagnosticStart.FindAllStringIndex(output, -1)
	for i, start := range starts {
		end := len(output)
		if i+1 < len(starts) {
			end = starts[i+1][0]
		}
		if output[start[0]] == 'E' {
			found = append(found, s.readProblem(output[start[1]:end]))
		}
	}
	if len(found) == 0 {
		if rest, ok := strings.CutPrefix(output, "exit status 1\n"); ok && strings.TrimSpace(rest) != "" {
			output = rest
		}
		found = problems{s.readProblem(strings.TrimSpace(output))}
	}
	return found
}

func (s *sandbox) readProblem(text string) problem {
	summary, body, _ := strings.Cut(text, "\n")
	var p problem
	var detail []string
	for paragraph := range strings.SplitSeq(body, "\n\n") {
		place, owner := diagnosticPlace.FindStringSubmatch(paragraph), diagnosticOwner.FindStringSubmatch(paragraph)
		if owner != nil {
			p.address = owner[1]
		}
		if place != nil {
			s.place(&p, place[1], place[2])
		}
		// The lines of a quoted block may have blank ones between them, but each has its number.
		if place == nil && owner == nil && !sourceLine.MatchString(paragraph) {
			detail = append(detail, paragraph)
		}
	}
	p.summary, p.detail = s.tidy(summary), s.tidy(strings.Join(detail, " "))
	if place := oldPlace.FindStringSubmatch(text); place != nil && p.file == "" {
		s.place(&p, place[1], place[2])
	}
	return p
}

var sourceLine = regexp.MustCompile(`(?m)^ {1,3}\d+: |^ +(├─|\|---)`)

func (s *sandbox) problemsOf(diagnostics []tfjson.Diagnostic) problems {
	var found problems
	for _, d := range diagnostics {
		if d.Severity != tfjson.DiagnosticSeverityError {
			continue
		}
		p := problem{summary: s.tidy(d.Summary), detail: s.tidy(d.Detail)}
		if d.Range != nil {
			s.place(&p, d.Range.Filename, strconv.Itoa(d.Range.Start.Line))
		}
		found = append(found, p)
	}
	return found
}

// place names the file as the repository does. One of a downloaded module keeps its name in .terraform.
func (s *sandbox) place(p *problem, file, line string) {
	name, inCopy := strings.CutPrefix(file, s.repository+"/")
	if !inCopy {
		name = path.Join(s.cwd, file)
	}
	if real, _, err := s.root.tree.Resolve(name); err == nil && !strings.HasPrefix(path.Base(real), "<") && !strings.HasPrefix(path.Base(real), "zz_sebumi_") {
		p.file = real
		p.line, _ = strconv.Atoi(line) // It is all digits.
	}
}

// tidy undoes Terraform's wrapping, which could split a secret, and makes the text the same in every copy.
func (s *sandbox) tidy(text string) string {
	text = strings.NewReplacer(s.repository+"/", "", s.repository, ".", s.dir+"/", "").Replace(text)
	return oneLine(text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
