package main

import (
	"fmt"
	"log"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/test/lab"
)

const (
	stuckNamespaces, stuckInEach = 20, 10
	webhookTimeout               = 10 * time.Second // the API's default
	// The samples span three timeouts, so that they meet the stuck creates at every stage.
	repairSamples, repairPause = 41, 750 * time.Millisecond
	// repairBudget caps the time for which a manager may keep the samples waiting.
	repairBudget = 2 * time.Minute
)

// bystander times the replacement of a pod, first in a quiet cluster and then while another tenant's workloads hang in a dead webhook.
func (b *bench) bystander() {
	quiet := b.sampleRepairs("bystander, quiet")

	dead := &lab.Webhook{Operation: registrationv1.Create, Resource: "pods", TimeoutSeconds: int32(webhookTimeout.Seconds()), Review: lab.Hang}
	for i := range stuckNamespaces {
		dead.Namespaces = append(dead.Namespaces, fmt.Sprint("stuck-", i))
		b.createNamespace(dead.Namespaces[i])
	}
	remove := b.Admit(dead)
	for _, ns := range dead.Namespaces {
		for i := range stuckInEach {
			b.createReplicaSet(ns, fmt.Sprint("app-", i))
		}
	}
	await(time.Second/20, func() bool { return dead.Waiting() > 0 })
	stuck := b.sampleRepairs("bystander, dead webhook")
	b.record("bystander, dead webhook: p50 / quiet p50", stuck.Seconds()/quiet.Seconds())
	log.Printf("%s: the webhook holds %d creates, and has had %d", b.who.name, dead.Waiting(), dead.Calls())

	// The namespaces are deleted first, so that their workloads get no pods when the webhook goes.
	for _, ns := range dead.Namespaces {
		check(b.Client.CoreV1().Namespaces().Delete(ctx, ns, metav1.DeleteOptions{}))
	}
	remove()
	b.awaitGone(dead.Namespaces)
	b.awaitPods(b.pods)
}

// The workloads are ReplicaSets, so that they all compete for the loop that the bystander needs.
func (b *bench) createReplicaSet(ns, name string) {
	must(b.Client.AppsV1().ReplicaSets(ns).Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: ptr.To[int32](replicas), Selector: &metav1.LabelSelector{MatchLabels: selectorOf(ns, name)}, Template: template(ns, name),
		},
	}, metav1.CreateOptions{}))
}

// sampleRepairs records how long a pod's replacement takes, and returns the median.
// The sample that outlasts the budget is the last. It counts with the time that it has waited, which is a lower bound.
func (b *bench) sampleRepairs(name string) time.Duration {
	var samples []time.Duration
	for left := repairBudget; len(samples) < repairSamples && left > 0; time.Sleep(repairPause) {
		took, replaced := b.timeRepairWithin(left, func() {})
		samples = append(samples, took)
		left -= took
		if !replaced {
			log.Printf("%s: %s: gave up at sample %d, so the figures are lower bounds", b.who.name, name, len(samples))
			break
		}
	}
	slices.Sort(samples)
	median := samples[len(samples)/2]
	b.record(name+": pod replaced p50 ms", median.Seconds()*1e3)
	b.record(name+": pod replaced max ms", slices.Max(samples).Seconds()*1e3)
	return median
}

func (b *bench) awaitGone(namespaces []string) {
	for _, name := range namespaces {
		await(time.Second/10, func() bool {
			_, err := b.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
			return apierrors.IsNotFound(err)
		})
	}
}
