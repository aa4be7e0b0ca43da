package update

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// readers lists the environments that read a file, or hold it.
func (s *survey) readers(file string) []string {
	if s.readIn == nil {
		s.readIn = map[string][]string{}
		for _, u := range s.units {
			for _, name := range u.reads {
				if !slices.Contains(s.readIn[name], u.environment) {
					s.readIn[name] = append(s.readIn[name], u.environment)
				}
			}
		}
	}
	environments := append([]string{s.Config.EnvironmentOf(file)}, s.readIn[file]...)
	for dir := file; dir != path.Dir(dir); {
		dir = path.Dir(dir)
		environments = append(environments, s.readIn[dir+"/"]...)
	}
	return slices.DeleteFunc(sorted(environments), func(name string) bool { return name == "" })
}

func (p *promotion) others(file string) []string {
	return slices.DeleteFunc(p.readers(file), func(name string) bool { return name == p.to })
}

// place decides where each change is written, and drops those that cannot be made alone.
func (p *promotion) place(carries []*carry) (changes []*carry) {
	for _, c := range carries {
		if !c.changes() {
			continue
		}
		var err error
		if shared := slices.DeleteFunc(sorted(slices.Concat(p.readers(c.to.File), p.reach[c.to.Pin])), func(name string) bool { return name == p.to }); len(shared) > 0 {
			if c.override, err = p.newOverride(c); err != nil {
				err = fmt.Errorf("%s is read by %s too, and %w", c.to.File, strings.Join(shared, " and "), err)
			}
		} else if c.to.Locked != "" {
			err = fmt.Errorf("%s:%d is left alone: %s", c.to.File, c.to.Line, c.to.Locked)
		}
		if err != nil {
			p.skip(c.to, "%v", err)
			continue
		}
		changes = append(changes, c)
	}
	plan := newPlacement(p.usesIn(p.to), carries, changes)
	return slices.DeleteFunc(changes, func(c *carry) bool {
		other := plan.bystander(c)
		if other != nil {
			p.skip(c.to, "the same edit would move %s in %s from %s, which %s does not ask for", other.Name, other.unit.name, other.Full(), p.from)
		}
		return other != nil
	})
}

// placement is what a promotion means to do to each use of the later environment.
type placement struct {
	byBytes map[string][]*use
	carries map[*use]*carry
	changes map[*carry]bool
}

func newPlacement(uses []*use, carries, changes []*carry) placement {
	p := placement{map[string][]*use{}, map[*use]*carry{}, map[*carry]bool{}}
	for _, u := range uses {
		p.byBytes[u.bytes()] = append(p.byBytes[u.bytes()], u)
	}
	for _, c := range carries {
		p.carries[c.to] = c
	}
	for _, c := range changes {
		p.changes[c] = true
	}
	return p
}

// bytes is the same for the uses that one edit of a pin moves.
func (u *use) bytes() string { return fmt.Sprint(u.File, " ", u.Offset()) }

// bystander finds a use that an edit would move too, though it should stay or go elsewhere.
func (p placement) bystander(c *carry) *use {
	inPlace, near := c.override == nil, c.to.unit.uses
	if inPlace {
		near = p.byBytes[c.to.bytes()]
	}
	for _, other := range near {
		if other == c.to || !inPlace && (other.image == "" || other.image != c.to.image) {
			continue
		}
		switch theirs := p.carries[other]; {
		case theirs == nil && other.Pin == c.to.Pin && inPlace:
			// The environment itself gives both one pin.
		case theirs == nil && other.Full() == c.full():
		case theirs == nil || theirs.full() != c.full() || inPlace && !p.changes[theirs]:
			return other
		}
	}
	return nil
}
