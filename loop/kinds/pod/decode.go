package pod

import (
	"errors"
	"reflect"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/internal/base/intern"
	"github.com/minikcm/minikcm/internal/base/protomask"
)

// Most of a pod is the same as in its replicas and in its own last version, and decoding it is most of what a manager does at
// its start. So each shared part is cut out of the protobuf, and is decoded only if those bytes have not been seen lately.

// A part is a piece of a pod that replicas share.
type part[T any] struct {
	mask   *protomask.Mask
	of     func(*corev1.Pod) *T
	recent intern.Recent[T]
}

var (
	ownMask    = maskOf(ownFields, skipped)
	metaPart   = &part[Meta]{mask: maskOf(metaFields, nil), of: func(p *corev1.Pod) *Meta { return metaOf(&p.ObjectMeta) }}
	specPart   = &part[Spec]{mask: maskOf(specFields, nil), of: func(p *corev1.Pod) *Spec { return specOf(&p.Spec) }}
	statusPart = &part[Status]{mask: maskOf(statusFields, startTimes), of: func(p *corev1.Pod) *Status { return statusOf(&p.Status) }}

	startTimes = under("status.containerStatuses status.initContainerStatuses status.ephemeralContainerStatuses", "state.running.startedAt")
)

func maskOf(keep, drop []string) *protomask.Mask {
	mask, err := protomask.New(reflect.TypeFor[corev1.Pod](), keep, drop)
	if err != nil {
		panic(err) // The fields are constants.
	}
	return mask
}

// A workspace is the memory that one decoding needs, and the next can use again.
type workspace struct {
	masked []byte
	whole  corev1.Pod
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// decode gives the same as [Project] does for the decoded pod.
func decode(encoded []byte) (_ *Pod, err error) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	if w.masked, err = ownMask.Append(w.masked[:0], encoded); err != nil {
		return nil, err
	}
	// The pod keeps neither of these two slices.
	w.whole = corev1.Pod{
		Spec: corev1.PodSpec{Volumes: w.whole.Spec.Volumes[:0]}, Status: corev1.PodStatus{Conditions: w.whole.Status.Conditions[:0]},
	}
	if err := w.whole.Unmarshal(w.masked); err != nil {
		return nil, err
	}
	p := ownPartOf(&w.whole)
	var metaErr, specErr, statusErr error
	p.Meta, metaErr = metaPart.decode(encoded, w)
	p.Spec, specErr = specPart.decode(encoded, w)
	p.Status, statusErr = statusPart.decode(encoded, w)
	return p, errors.Join(metaErr, specErr, statusErr)
}

func (p *part[T]) decode(encoded []byte, w *workspace) (_ *T, err error) {
	if w.masked, err = p.mask.Append(w.masked[:0], encoded); err != nil {
		return nil, err
	}
	return p.recent.Get(w.masked, func() (*T, error) {
		var whole corev1.Pod
		if err := whole.Unmarshal(w.masked); err != nil {
			return nil, err
		}
		return p.of(&whole), nil
	})
}
