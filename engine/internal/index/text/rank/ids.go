package rank

import "slices"

const idsPerPage = 128

// RowIDs is the row id of each document. Most follow one another, and a page of such ids is kept as its first. That
// spares a first query most of the memory that it would touch.
type RowIDs struct {
	pages  []idPage
	listed []uint64
	count  int
}

type idPage struct {
	least, most uint64
	listedAt    int // where its ids are in listed, or consecutive
}

const consecutive = -1

// Append must come after a whole number of pages.
func (r *RowIDs) Append(ids []uint64) {
	r.count += len(ids)
	for ; len(ids) > 0; ids = ids[min(idsPerPage, len(ids)):] {
		page := ids[:min(idsPerPage, len(ids))]
		if isRun(page) {
			r.pages = append(r.pages, idPage{page[0], page[len(page)-1], consecutive})
		} else {
			r.pages = append(r.pages, idPage{slices.Min(page), slices.Max(page), len(r.listed)})
			r.listed = append(r.listed, page...)
		}
	}
}

// isRun reports whether each id is one more than the one before.
func isRun(ids []uint64) bool {
	next := ids[0]
	if last := ids[len(ids)-1]; last < next || last-next != uint64(len(ids)-1) {
		return false
	}
	var differences uint64
	for ; len(ids) >= 4; ids, next = ids[4:], next+4 {
		differences |= (ids[0] ^ next) | (ids[1] ^ (next + 1)) | (ids[2] ^ (next + 2)) | (ids[3] ^ (next + 3))
	}
	for i, id := range ids {
		differences |= id ^ (next + uint64(i))
	}
	return differences == 0
}

// Len is the number of documents.
func (r *RowIDs) Len() int { return r.count }

// At returns the id of a document.
func (r *RowIDs) At(document uint32) uint64 {
	page, at := &r.pages[document/idsPerPage], document%idsPerPage
	if page.listedAt == consecutive {
		return page.least + uint64(at)
	}
	return r.listed[page.listedAt+int(at)]
}

// Find returns, in order, the documents of some ascending ids. It never returns nil.
func (r *RowIDs) Find(ids []uint64) []uint32 {
	documents := []uint32{}
	for number, page := range r.pages {
		start, _ := slices.BinarySearch(ids, page.least)
		if start == len(ids) || ids[start] > page.most {
			continue
		}
		end, found := slices.BinarySearch(ids, page.most)
		if found {
			end++
		}
		first, inside := number*idsPerPage, ids[start:end]
		if page.listedAt == consecutive {
			for _, id := range inside {
				documents = append(documents, uint32(first)+uint32(id-page.least))
			}
			continue
		}
		for at, id := range r.listed[page.listedAt:][:min(idsPerPage, r.count-first)] {
			if _, found := slices.BinarySearch(inside, id); found {
				documents = append(documents, uint32(first+at))
			}
		}
	}
	return documents
}

// Size is the number of bytes held.
func (r *RowIDs) Size() int { return 24*cap(r.pages) + 8*cap(r.listed) }
