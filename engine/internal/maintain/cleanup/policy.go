package cleanup

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lance_go/engine/internal/errs"
)

// DefaultAge is how old a version must be for a Policy that has no condition of its own.
const DefaultAge = 14 * 24 * time.Hour

// Policy says which versions go. One must meet every condition that is set.
type Policy struct {
	Rules    []Rule   `json:"rules"`           // by ascending age; a version follows the last that it is old enough for
	Retain   *int     `json:"retain_versions"` // spares so many of the latest
	Versions []uint64 `json:"versions"`        // spares all others, unless nil

	// DeleteUnverified also removes young files that no version names. A writer at work may need them.
	DeleteUnverified bool `json:"delete_unverified"`
	ErrorIfTagged    bool `json:"error_if_tagged_old_versions"`
	RateLimit        *int `json:"delete_rate_limit"` // removals a second
	Concurrency      *int `json:"delete_concurrency"`
	// Branches first applies the policy to the branches that start at a version which it lets go.
	Branches bool
	// OnlyIfExpired removes no file either, unless some version goes.
	OnlyIfExpired bool `json:"-"`
}

// Rule applies to the versions that are older than its Age.
type Rule struct {
	Age time.Duration `json:"age"`
	// KeepOnePer, unless 0, spares the newest version of each such period since 1970. Age then counts from
	// the latest version, not from now.
	KeepOnePer time.Duration `json:"keep_one_per"`
}

func (p Policy) check() error {
	for name, value := range map[string]*int{"retain_versions": p.Retain, "delete_rate_limit": p.RateLimit, "delete_concurrency": p.Concurrency} {
		if value != nil && *value <= 0 {
			return errs.Invalid.Errorf("%s must be greater than 0, not %d", name, *value)
		}
	}
	for i, rule := range p.Rules {
		if rule.Age < 0 || rule.KeepOnePer < 0 {
			return errs.Invalid.Errorf("an age or an interval of a cleanup cannot be negative")
		}
		if i > 0 && (rule.Age <= p.Rules[i-1].Age || p.Rules[i-1].KeepOnePer == 0) {
			return errs.Invalid.Errorf("the rules of a cleanup must have ascending ages, and only the last may remove all")
		}
	}
	return nil
}

type version struct {
	number uint64
	time   time.Time
}

// expired returns the numbers of the versions that the policy lets go, given all of them in ascending order.
func (p Policy) expired(versions []version, now time.Time) (numbers []uint64) {
	rules := p.Rules
	if len(rules) == 0 && p.Retain == nil && p.Versions == nil {
		rules = []Rule{{Age: DefaultAge}}
	}
	latest, retained := versions[len(versions)-1], 1
	if p.Retain != nil {
		retained = min(*p.Retain, len(versions))
	}
	chosen := slices.Sorted(slices.Values(p.Versions))
	type period struct {
		rule  int
		start int64
	}
	sampled := map[period]bool{}
	for _, v := range slices.Backward(versions[:len(versions)-retained]) {
		if _, found := slices.BinarySearch(chosen, v.number); !found && p.Versions != nil {
			continue
		}
		rule := -1
		for i, r := range rules {
			if r.KeepOnePer == 0 && now.Sub(v.time) > r.Age || r.KeepOnePer > 0 && latest.time.Sub(v.time) > r.Age {
				rule = i
			}
		}
		if rule >= 0 && rules[rule].KeepOnePer > 0 {
			if at := (period{rule, v.time.UnixNano() / int64(rules[rule].KeepOnePer)}); !sampled[at] {
				sampled[at] = true
				continue
			}
		}
		if rule >= 0 || len(rules) == 0 {
			numbers = append(numbers, v.number)
		}
	}
	slices.Reverse(numbers)
	return numbers
}

var durationPart = regexp.MustCompile(`^\s*(\d+(?:\.\d+)?)\s*(\pL+)\s*`)

const day = 24 * time.Hour

var durationUnits = map[time.Duration]string{
	time.Nanosecond: "ns nsec nanos", time.Microsecond: "us µs usec", time.Millisecond: "ms msec millis",
	time.Second: "s sec secs second seconds", time.Minute: "m min mins minute minutes", time.Hour: "h hr hrs hour hours",
	day: "d day days", 7 * day: "w wk wks week weeks", 3044 * day / 100: "M month months", 365*day + day/4: "y yr yrs year years",
}

// parseDuration reads a sum such as "20days 5s".
func parseDuration(text string) (time.Duration, bool) {
	total := 0.0
	for first := true; first || text != ""; first = false {
		part := durationPart.FindStringSubmatch(text)
		if part == nil {
			return 0, false
		}
		count, _ := strconv.ParseFloat(part[1], 64) // Too many digits give infinity.
		known := false
		for unit, names := range durationUnits {
			if slices.Contains(strings.Fields(names), part[2]) {
				total, known = total+count*float64(unit), true
			}
		}
		if text = text[len(part[0]):]; !known {
			return 0, false
		}
	}
	return time.Duration(min(total, 1<<62)), true
}
