package simulation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/minikcm/minikcm/internal/kube"
	"github.com/minikcm/minikcm/internal/simulation/nodes"
	"github.com/minikcm/minikcm/internal/simulation/provider"
	"github.com/minikcm/minikcm/internal/simulation/timeline"
	"github.com/minikcm/minikcm/loop/kinds"
)

// managerLeases are the names in kube-system of upstream's Lease, and of the one that minikcm takes when it runs in the cluster.
var managerLeases = []string{"kube-controller-manager", "minikcm"}

// enter takes the simulation's Lease, unless the cluster looks like a real one. It writes nothing to such a cluster.
func enter(ctx context.Context, client *kube.Client) (*lease, error) {
	leases, err := kube.Exchange[coordinationv1.LeaseList](ctx, client, http.MethodGet, kube.Target{API: kube.Leases}, nil)
	if err != nil {
		return nil, fmt.Errorf("reaching the API server, to see that no kubelet or manager is at work there: %w", err)
	}
	if err := checkNobodyIsThere(leases.Items, time.Now()); err != nil {
		return nil, fmt.Errorf("refusing to simulate: %w. Use an API server that is only for tests", err)
	}
	return acquire(ctx, client)
}

func checkNobodyIsThere(leases []coordinationv1.Lease, now time.Time) error {
	for _, l := range leases {
		switch {
		case !now.Before(nodes.HeldUntil(&l)):
		case nodes.IsRealKubelets(&l):
			return fmt.Errorf("the node %s has a live kubelet, which renews its Lease in %s", l.Name, l.Namespace)
		case l.Namespace == metav1.NamespaceSystem && slices.Contains(managerLeases, l.Name):
			return fmt.Errorf("another controller manager leads: %q holds the Lease %s/%s", *l.Spec.HolderIdentity, l.Namespace, l.Name)
		}
	}
	return nil
}

// furnish registers the nodes, and adds a default StorageClass if there is none.
func furnish(ctx context.Context, client *kube.Client, config Config, now time.Time) error {
	for number := range config.Nodes {
		if err := register(ctx, client, nodes.New(number+1, now)); err != nil {
			return err
		}
	}
	target := kube.Target{API: kinds.StorageClasses.API()}
	classes, err := kube.Exchange[storagev1.StorageClassList](ctx, client, http.MethodGet, target, nil)
	if err != nil {
		return fmt.Errorf("listing the StorageClasses: %w", err)
	}
	if slices.ContainsFunc(classes.Items, func(c storagev1.StorageClass) bool { return provider.IsDefault(&c) }) {
		return nil
	}
	if _, err := kube.Exchange(ctx, client, http.MethodPost, target, provider.DefaultClass()); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("creating the default StorageClass: %w", err)
	}
	return nil
}

// register keeps a Node that an earlier simulation has left, with its pods.
func register(ctx context.Context, client *kube.Client, node *corev1.Node) error {
	target := kube.Target{API: kinds.Nodes.API()}
	_, err := kube.Exchange(ctx, client, http.MethodPost, target, node)
	if apierrors.IsAlreadyExists(err) {
		target.Name = node.Name
		var existing *corev1.Node
		existing, err = kube.Exchange[corev1.Node](ctx, client, http.MethodGet, target, nil)
		if err == nil && !metav1.HasLabel(existing.ObjectMeta, nodes.Label) {
			err = errors.New("the cluster has a Node of that name which no simulation has made; delete it first")
		}
	}
	if err != nil {
		return fmt.Errorf("registering the node %s: %w", node.Name, err)
	}
	return nil
}

// leave takes the default StorageClass away, which would keep a later test's PVCs from its hand-made volumes, and then releases the Lease.
// It does not insist, since the test may have stopped its API server first. The Nodes stay, with their pods.
func leave(ctx context.Context, l *lease) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	own := provider.DefaultClass()
	target := kube.Target{API: kinds.StorageClasses.API(), Name: own.Name}
	class, err := kube.Exchange[storagev1.StorageClass](ctx, l.client, http.MethodGet, target, nil)
	if err == nil && class.Provisioner == own.Provisioner {
		err = remove(ctx, l.client, target, class.UID)
	} else if kube.Absent(err) {
		err = nil
	}
	if err := errors.Join(err, remove(ctx, l.client, timeline.Lease, l.uid)); err != nil {
		klog.FromContext(ctx).V(2).Info("Could not tidy up after the simulation", "err", err)
	}
}

// remove deletes an object, and never another of the same name.
func remove(ctx context.Context, client *kube.Client, target kube.Target, uid types.UID) error {
	options := metav1.NewPreconditionDeleteOptions(string(uid))
	options.APIVersion, options.Kind = "v1", "DeleteOptions"
	body, err := json.Marshal(options)
	if err != nil {
		return err
	}
	_, err = client.Do(ctx, kube.Request{Method: http.MethodDelete, Target: target, Body: body})
	if err != nil && !kube.Absent(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting the %s %s: %w", target.API.Kind, target.Name, err)
	}
	return nil
}
