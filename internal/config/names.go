package config

import "regexp"

// nameRule says what a kind of name may look like. Names reach URIs and SQL,
// so their characters are strict. Minimum lengths are left to Google.
type nameRule struct {
	pattern *regexp.Regexp
	want    string
}

func newNameRule(pattern, want string) nameRule {
	return nameRule{regexp.MustCompile(`^` + pattern + `$`), want}
}

const projectID = `(?:[a-z0-9][a-z0-9.-]*:)?[a-z0-9][a-z0-9-]{0,29}`

var (
	ownName = newNameRule(`[A-Za-z0-9][A-Za-z0-9_-]{0,62}`,
		"a name of up to 63 letters, digits, - and _, starting with a letter or digit")
	projectName = newNameRule(projectID,
		"a project ID: up to 30 lower-case letters, digits and -")
	pubsubName = newNameRule(`[A-Za-z][A-Za-z0-9._~+%-]{0,254}`,
		"a Pub/Sub ID, without projects/...: a letter, then up to 254 letters, digits and - _ . ~ + %")
	instanceName = newNameRule(`[a-z][a-z0-9-]{0,32}`,
		"a Bigtable instance ID: a lower-case letter, then up to 32 lower-case letters, digits and -")
	tableName = newNameRule(`[A-Za-z0-9_][A-Za-z0-9_.-]{0,49}`,
		"a Bigtable ID: up to 50 letters, digits and - _ . that do not start with - or .")
	familyName = newNameRule(`[A-Za-z0-9_.-]{1,64}`,
		"a column family: up to 64 letters, digits and - _ .")
	locationName = newNameRule(`[A-Za-z][A-Za-z0-9-]{0,62}`,
		"a location such as asia-northeast1 or US")
	datasetName = newNameRule(`[A-Za-z0-9_]{1,1000}[A-Za-z0-9_]{0,24}`,
		"a dataset ID, without its project: up to 1,024 letters, digits and _")
	reservationName = newNameRule(`projects/`+projectID+`/locations/[A-Za-z0-9-]+/reservations/[a-z0-9-]{1,64}`,
		"projects/PROJECT/locations/LOCATION/reservations/NAME")
	filesPrefix = newNameRule(`gs://`+bucketID+`(?:/\.?[A-Za-z0-9_=-][A-Za-z0-9._=-]*)*/?`,
		"a folder such as gs://BUCKET/state, named with letters, digits and - _ . =")
)

// check fails s if it is written and name breaks the rule.
func (r nameRule) check(s *setting, name string) {
	if s.written() && !r.pattern.MatchString(name) {
		s.failf("want %s; got %.80q", r.want, name)
	}
}

// require also fails s if it is not written.
func (r nameRule) require(s *setting, name string) {
	if !s.written() {
		s.failf("is required: %s", r.want)
	}
	r.check(s, name)
}
