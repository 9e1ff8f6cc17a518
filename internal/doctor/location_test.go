package doctor

import "testing"

func TestWithin(t *testing.T) {
	for _, c := range []struct {
		place, location string
		want            bool
	}{
		{"ASIA-NORTHEAST1", "asia-northeast1", true},
		{"asia-northeast2", "asia-northeast1", false},
		{"us-central1", "US", true},
		{"US", "us-central1", false},
		{"australia-southeast1", "US", false},
		{"europe-west4", "EU", true},
		{"europe-west2", "EU", false},
	} {
		if got := within(c.place, c.location); got != c.want {
			t.Errorf("within(%q, %q) = %t", c.place, c.location, got)
		}
	}
}
