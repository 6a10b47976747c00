package expr

import "slices"

// With fewer alternatives, trying each on all rows costs little.
const fewestAlternatives = 6

// HasManyAlternatives reports whether the expression is a long OR, such as a list of keys of two columns.
func (e *Expr) HasManyAlternatives() bool { return e.op == Or && len(e.args) >= fewestAlternatives }

// WithImplied returns a filter that passes the same rows. Where each alternative of a long OR has a set for one column,
// it also has the union of those: one quick test that leaves few rows for the alternatives.
func (e *Expr) WithImplied() *Expr {
	var implied []*Expr
	for _, part := range e.Conjuncts() {
		if part.HasManyAlternatives() {
			implied = append(implied, commonSets(part.args)...)
		}
	}
	if implied == nil {
		return e
	}
	return AllOf(append(implied, e)...)
}

// commonSets takes only plain columns. A computed value might fail where its alternative guards it.
func commonSets(alternatives []*Expr) (unions []*Expr) {
	for _, first := range alternatives[0].Conjuncts() {
		key := first.subjectKey()
		if key == "" || first.args[0].op != opRef {
			continue
		}
		var sets []cuts
		for _, alternative := range alternatives {
			parts := alternative.Conjuncts()
			at := slices.IndexFunc(parts, func(e *Expr) bool { return e.subjectKey() == key })
			if at < 0 {
				break
			}
			sets = append(sets, parts[at].set.cuts)
		}
		if len(sets) == len(alternatives) {
			unions = append(unions, within(first.args[0], union(sets)))
		}
	}
	return unions
}
