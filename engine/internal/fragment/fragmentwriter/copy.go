package fragmentwriter

import (
	"context"

	"lance_go/engine/internal/file/filewriter"
)

// Fits reports whether so many more rows and bytes would still go into one fragment with those before them.
func (w *Writer) Fits(rows, bytes int64) bool {
	maxRows := w.nextMaxRows()
	if f := w.current; f != nil {
		rows, bytes, maxRows = rows+f.writer.Rows(), bytes+f.fed, f.maxRows
	}
	return rows <= maxRows && bytes <= w.options.MaxBytes
}

// Copy adds rows without decoding them. They stay in one fragment, even if they do not fit.
func (w *Writer) Copy(ctx context.Context, pages filewriter.Pages) error {
	if w.current != nil && w.current.writer.Rows()+pages.Rows > NoRowLimit {
		if err := w.EndFragment(ctx); err != nil {
			return err
		}
	}
	if w.current == nil {
		if err := w.begin(ctx); err != nil {
			return err
		}
	}
	f := w.current
	size, err := f.writer.Copy(ctx, pages)
	if f.fed = max(f.fed, size); err == nil && (f.writer.Rows() >= f.maxRows || size >= w.options.MaxBytes) {
		return w.EndFragment(ctx)
	}
	return err
}
