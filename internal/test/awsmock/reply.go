//go:build e2e

package awsmock

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
)

type reply struct {
	status int
	body   []byte
	// code is the error's, which services that speak JSON put in a header.
	code string
}

// refuse gives an error in the form of the call's service.
func (k call) refuse(code, message string) reply {
	answer := reply{status: http.StatusBadRequest}
	switch code {
	case "RequestLimitExceeded", "InternalError":
		answer.status = http.StatusServiceUnavailable
	case "UnauthorizedOperation", "AccessDenied", "AccessDeniedException":
		answer.status = http.StatusForbidden
	}
	detail := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", code, html.EscapeString(message))
	switch k.service {
	case "ec2":
		answer.body = fmt.Appendf(nil, "<Response><Errors>%s</Errors></Response>", detail)
	case "autoscaling", "iam":
		answer.body = fmt.Appendf(nil, "<ErrorResponse>%s</ErrorResponse>", detail)
	default:
		answer.code, answer.body = code, jsonReply(map[string]string{"__type": code, "message": message}).body
	}
	return answer
}

func jsonReply[T any](value T) reply {
	body, _ := json.Marshal(value)
	return reply{status: http.StatusOK, body: body}
}

// xmlReply wraps the content of a reply as the call's service does.
func (k call) xmlReply(format string, args ...any) reply {
	content := fmt.Sprintf(format, args...)
	if k.service == "autoscaling" {
		content = fmt.Sprintf("<%[1]sResult>%[2]s</%[1]sResult>", k.action, content)
	}
	return reply{status: http.StatusOK, body: fmt.Appendf(nil, "<%[1]sResponse>%[2]s</%[1]sResponse>", k.action, content)}
}

// element is any XML element, for editing moto's replies.
type element struct {
	XMLName  xml.Name
	Text     string     `xml:",chardata"`
	Children []*element `xml:",any"`
}

// at follows a path of names, and gives an empty element where it leads nowhere.
func (e *element) at(path ...string) *element {
	for _, name := range path {
		i := slices.IndexFunc(e.Children, func(child *element) bool { return child.XMLName.Local == name })
		if i < 0 {
			return &element{}
		}
		e = e.Children[i]
	}
	return e
}

func (e *element) String() string {
	var text strings.Builder
	text.WriteString(html.EscapeString(strings.TrimSpace(e.Text)))
	for _, child := range e.Children {
		text.WriteString(child.String())
	}
	return fmt.Sprintf("<%[1]s>%[2]s</%[1]s>", e.XMLName.Local, text.String())
}

// edited leaves an error as it is.
func (r reply) edited(edit func(root *element)) reply {
	var root element
	if r.status == http.StatusOK && xml.Unmarshal(r.body, &root) == nil {
		edit(&root)
		r.body = []byte(root.String())
	}
	return r
}
