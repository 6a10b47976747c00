// Package planes turns words into planes, which hold every first byte, every second byte and so on, and back.
package planes

import "lance_go/engine/internal/kernel/cpu"

const group = 16 // words that the assembly takes at once

type kernel = func(words, planes *byte, stride, groups int)

// byGroups runs the kernel for a width, if there is one, and returns how many words that has served.
func byGroups(narrow, wide kernel, words, planes []byte, width, stride int) (done int) {
	groups := len(words) / width / group
	if !cpu.AVX2 || groups == 0 || width != 4 && width != 8 {
		return 0
	}
	run := narrow
	if width == 8 {
		run = wide
	}
	run(&words[0], &planes[:(width-1)*stride+groups*group][0], stride, groups)
	return groups * group
}

// Join fills words of so many bytes from planes that start a stride apart.
func Join(words, planes []byte, width, stride int) {
	done := byGroups(join32, join64, words, planes, width, stride)
	rest := words[done*width:]
	for plane := range width {
		for i, value := range planes[plane*stride+done:][:len(rest)/width] {
			rest[i*width+plane] = value
		}
	}
}

// Split fills planes, which follow one another, from words of so many bytes.
func Split(planes, words []byte, width int) {
	count := len(words) / width
	done := byGroups(split32, split64, words, planes, width, count)
	for plane := range width {
		rest := planes[plane*count:][done:count]
		for i := range rest {
			rest[i] = words[(done+i)*width+plane]
		}
	}
}
