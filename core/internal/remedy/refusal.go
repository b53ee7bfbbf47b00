package remedy

import "regexp"

// refusers know who refused a write by the API server's own words, and say what to do about it.
var refusers = []struct {
	words  *regexp.Regexp
	remedy string
}{
	{regexp.MustCompile(`ValidatingAdmissionPolicy '([\w.-]+)'`), "exempt Tenure's service account from the policy: kubectl edit validatingadmissionpolicy $1"},
	{regexp.MustCompile(`admission webhook "([\w.-]+)" denied`), "have the webhook $1 admit Tenure's service account"},
	{regexp.MustCompile(`failed calling webhook "([\w.-]+)"`), "mend the webhook $1, which the API server cannot reach"},
	{regexp.MustCompile(`(?:exceeded|failed) quota: ([\w.-]+)`), "make room under the ResourceQuota $1, or raise it"},
	{regexp.MustCompile(`cannot \w+ resource "[^"]*" in API group`), "grant Tenure the right: tenure doctor says how"},
}

func forRefusal(message string) string {
	for _, r := range refusers {
		if match := r.words.FindStringSubmatchIndex(message); match != nil {
			return string(r.words.ExpandString(nil, r.remedy, message, match))
		}
	}
	return "mend what the API server's message names"
}
