package lab

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

// auditPolicy records the requests of the manager under test and nobody else's.
const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
- {level: Metadata, users: [system:kube-controller-manager]}
- {level: Metadata, userGroups: [system:serviceaccounts:kube-system]}
- {level: None}
`

// Request is one call that a manager made, from the API server's audit log.
type Request struct {
	Verb           string
	User           struct{ Username string }
	UserAgent      string
	ObjectRef      struct{ Resource, Subresource, Namespace, Name string }
	ResponseStatus struct{ Code int }
	StageTimestamp time.Time
	Annotations    struct {
		Decision string `json:"authorization.k8s.io/decision"`
	}
}

// IsWrite tells a change from a read.
func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// auditLog parses each line once, since scenarios poll it.
type auditLog struct {
	sync.Mutex
	offset   int64
	requests []Request
}

// Requests lists what the managers have asked of the API server since a moment.
func (c *Cluster) Requests(since time.Time) []Request {
	c.audit.Lock()
	defer c.audit.Unlock()
	c.audit.catchUp(c.Path("audit.log"))
	var recent []Request
	for _, r := range c.audit.requests {
		if r.StageTimestamp.After(since) {
			recent = append(recent, r)
		}
	}
	return recent
}

// CheckRights returns an error that names each request of a manager that RBAC has forbidden.
func (c *Cluster) CheckRights() error {
	var errs []error
	for _, r := range c.Requests(time.Time{}) {
		if r.Annotations.Decision == "forbid" {
			errs = append(errs, fmt.Errorf("%s may not %s %+v", r.User.Username, r.Verb, r.ObjectRef))
		}
	}
	return errors.Join(errs...)
}

func (a *auditLog) catchUp(path string) {
	f := must(os.Open(path))
	defer f.Close()
	must(f.Seek(a.offset, io.SeekStart))
	for lines := bufio.NewReader(f); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return // An unfinished line is read again next time.
		}
		a.offset += int64(len(line))
		var r Request
		// A killed API server may have left half a line.
		if json.Unmarshal(line, &r) == nil {
			a.requests = append(a.requests, r)
		}
	}
}
