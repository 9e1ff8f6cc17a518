package ledger

import "encoding/json"

// Report is what a worker tells the fleet about its part in one pool. It
// travels as the worker's fleet Info.
type Report struct {
	// Routes is a hash of the pipelines' names and patterns. It differs during a rolling deploy.
	Routes string `json:"routes"`
	// Rate and Allowed are in rows a second.
	Rate          float64 `json:"rate,omitempty"`
	Allowed       float64 `json:"allowed,omitempty"`
	LatencyMillis float64 `json:"latency_ms,omitempty"`
	// LimitedBy says what holds Rate down. It is empty when nothing is being written.
	LimitedBy string `json:"limited_by,omitempty"`
	// Pressure says why the worker has lowered the pool's job count.
	Pressure string `json:"pressure,omitempty"`
}

// ParseReport reads a worker's Info. One that it cannot read is empty.
func ParseReport(info string) (report Report) {
	_ = json.Unmarshal([]byte(info), &report)
	return report
}

func (r Report) String() string {
	info, _ := json.Marshal(r) // only a number that is not finite could fail
	return string(info)
}
