package jieba

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzAnyDictionaryCutsATextWhole(f *testing.F) {
	f.Add("\uFEFF文件 10 n\r\n系统 0\n\n文件系统 3\n", "我们的文件系统 v3.5\r\n")
	f.Add("", "升级")
	path := filepath.Join(f.TempDir(), "dict.txt")
	f.Fuzz(func(t *testing.T, lines, text string) {
		require.NoError(t, os.WriteFile(path, []byte(lines), 0o600))
		clear(loaded.byPath)
		dictionary, err := Load([]string{path})
		if err != nil {
			require.ErrorContains(t, err, path)
			return
		}
		covered := make([]bool, len([]rune(text)))
		for _, word := range new(Cutter).Cut(dictionary, []rune(text)) { // A long word comes with those inside it.
			require.Less(t, word.Start, word.End)
			for at := word.Start; at < word.End; at++ {
				covered[at] = true
			}
		}
		require.NotContains(t, covered, false)
	})
}
