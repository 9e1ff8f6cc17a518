package doctor

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_@%+=:,./-]+$`)

// shell joins words into a command, quoting any that a shell would interpret.
func shell(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if !plainWord.MatchString(word) {
			word = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		quoted[i] = word
	}
	return strings.Join(quoted, " ")
}

// gcloud returns a command in the config's project. Only args are quoted.
func (d doctor) gcloud(command string, args ...string) string {
	return "gcloud " + command + " " + shell(append(args, "--project="+d.cfg.Project)...)
}

func (d doctor) cbt(instance string, args ...string) string {
	return shell(append([]string{"cbt", "-project", d.cfg.Project, "-instance", instance}, args...)...)
}

func (d doctor) bq(args ...string) string {
	return shell(append([]string{"bq", "--project_id=" + d.cfg.Project, "--location=" + d.cfg.BigQuery.Location}, args...)...)
}
