package minikcm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/inspect"
	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/loop"
)

// Explain returns what "minikcm explain" prints about an object such as "deployment/web". It is for the log
// of a test whose wait has timed out, so a failure is told in the text, and it takes up to half a minute even if ctx has ended.
func (m *Manager) Explain(ctx context.Context, namespace, object string) string {
	ctx, cancel := context.WithTimeout(klog.NewContext(context.WithoutCancel(ctx), klog.New(nil)), 30*time.Second)
	defer cancel()
	text, err := m.explain(ctx, namespace, object)
	if err != nil {
		return inspect.Printable(fmt.Sprintf("minikcm cannot explain %s: %v", object, err))
	}
	return text
}

func (m *Manager) explain(ctx context.Context, namespace, object string) (string, error) {
	kind, name, _ := strings.Cut(object, "/")
	if kind == "" || name == "" {
		return "", errors.New("name it as in deployment/web")
	}
	shared, err := m.config.REST()
	if err != nil {
		return "", err
	}
	config, disconnect := kube.WithOwnConnections(shared)
	defer disconnect()
	cluster, err := inspect.Connect(ctx, config)
	if err != nil {
		return "", err
	}
	defer cluster.Close()
	cluster.Loops, cluster.Clock = m.config.Loops, m.config.Clock
	explanation, err := cluster.Explain(ctx, kind, loop.Key{Namespace: namespace, Name: name})
	if err != nil {
		return "", err
	}
	screen := &inspect.Screen{Now: cluster.Clock.Now()}
	explanation.Print(screen)
	return screen.String(), nil
}
