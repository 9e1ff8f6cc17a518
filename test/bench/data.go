package main

import (
	"fmt"
	"strconv"
	"time"
)

// shape is the columns of a file. The first is the key.
type shape struct {
	name    string
	columns []column
}

// column makes its values from random bits. None of them needs escaping.
type column struct {
	name   string
	number bool
	append func(dst []byte, bits uint64) []byte
}

var (
	// Keys are unique, since mix is a bijection, and in no order.
	key = column{name: "user_id", append: func(dst []byte, bits uint64) []byte {
		dst = append(dst, "u-"...)
		for range 16 {
			dst, bits = append(dst, "0123456789abcdef"[bits&15]), bits>>4
		}
		return dst
	}}
	segment = column{name: "segment", append: oneOf("news", "drama", "anime", "sports", "variety", "documentary", "kids", "late-night-music")}
	score   = column{name: "score", number: true, append: func(dst []byte, bits uint64) []byte { return strconv.AppendUint(dst, bits%10_000, 10) }}
	country = column{name: "country", append: oneOf("JP", "JP", "JP", "US", "KR", "TW", "DE", "BR")}
	updated = column{name: "updated_at", append: func(dst []byte, bits uint64) []byte {
		return time.Unix(1_750_000_000+int64(bits%(1<<25)), 0).UTC().AppendFormat(dst, time.RFC3339)
	}}
	tag = column{name: "tag", append: letters(3, 16)}

	sixColumns = &shape{"six", []column{key, segment, score, country, updated, tag}}
	oneValue   = &shape{"one", []column{key, score}}
	longValue  = &shape{"long", []column{key, {name: "payload", append: letters(900, 1100)}}}
	wide       = repeated("wide", 100, score, segment, score, country, tag)
)

func repeated(name string, values int, kinds ...column) *shape {
	columns := []column{key}
	for i := range values {
		c := kinds[i%len(kinds)]
		c.name = fmt.Sprintf("%s_%d", c.name, i)
		columns = append(columns, c)
	}
	return &shape{name, columns}
}

func oneOf(words ...string) func([]byte, uint64) []byte {
	return func(dst []byte, bits uint64) []byte { return append(dst, words[bits%uint64(len(words))]...) }
}

func letters(least, most uint64) func([]byte, uint64) []byte {
	return func(dst []byte, bits uint64) []byte {
		var pool uint64
		for i := range least + bits%(most-least+1) {
			if i%12 == 0 {
				pool = mix(bits + i)
			}
			dst, pool = append(dst, "abcdefghijklmnopqrstuvwxyz234567"[pool&31]), pool>>5
		}
		return dst
	}
}

// mix is SplitMix64's step. Values come from a row's number alone, so each run
// gets the same files, and a churned file the same unchanged rows.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Of each churnCycle rows, churn changes two, removes one and adds one: 2%.
const churnCycle, churnedPerCycle = 200, 4

// seeds returns the bits that a row's key and its values come from.
func seeds(row uint64, churned bool) (key, values uint64) {
	const other = 1 << 62
	switch {
	case churned && row%churnCycle < 2:
		return mix(row), mix(row + other)
	case churned && row%churnCycle == 2:
		row += other
	}
	return mix(row), mix(row)
}
