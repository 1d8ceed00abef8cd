// Recorder runs the pods of package podrecord in a new namespace of a test cluster, and prints their record as YAML.
//
//	recorder KUBECONFIG
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/minikcm/minikcm/test/podrecord"
)

const (
	namespace = "recorded-pods"
	// A busy kubelet skips more statuses, so only a few scripts run at once.
	atOnce = 3
	// scriptLimit is longer than the 90 s that can pass before a kubelet looks at an idle pod again.
	scriptLimit = 3 * time.Minute
	// settling is how long a pod is still followed after its script, since a kubelet writes more while it takes a sandbox down.
	settling = 20 * time.Second
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: recorder KUBECONFIG")
		os.Exit(2)
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run prints the record even if a script has failed, since it shows why.
func run(ctx context.Context, kubeconfig string) error {
	scripts, err := podrecord.Scripts()
	if err != nil {
		return err
	}
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	if err := createNamespace(ctx, client); err != nil {
		return fmt.Errorf("creating the namespace %s: %w", namespace, err)
	}
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if len(nodes.Items) == 0 {
		return errors.New("the cluster has no node")
	}
	versions := nodes.Items[0].Status.NodeInfo
	histories, err := recordAll(ctx, client, scripts)
	fmt.Print(podrecord.Record{Kubelet: versions.KubeletVersion, Runtime: versions.ContainerRuntimeVersion, Pods: histories})
	return err
}

// createNamespace waits for what every pod needs, so that no pod is refused or warned for the lack of it.
func createNamespace(ctx context.Context, client kubernetes.Interface) error {
	wanted := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	if _, err := client.CoreV1().Namespaces().Create(ctx, wanted, metav1.CreateOptions{}); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, time.Second, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, noAccount := client.CoreV1().ServiceAccounts(namespace).Get(ctx, "default", metav1.GetOptions{})
		_, noCA := client.CoreV1().ConfigMaps(namespace).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		return noAccount == nil && noCA == nil, nil
	})
}

func recordAll(ctx context.Context, client kubernetes.Interface, scripts []podrecord.Script) (map[string]podrecord.History, error) {
	var running sync.WaitGroup
	turns := make(chan struct{}, atOnce)
	results := make([]podrecord.History, len(scripts))
	failures := make([]error, len(scripts))
	for i, script := range scripts {
		turns <- struct{}{}
		running.Go(func() {
			ctx, cancel := context.WithTimeout(ctx, scriptLimit+settling)
			defer cancel()
			recording, err := podrecord.Play(ctx, client, namespace, script)
			<-turns
			switch {
			case err != nil:
			case script.Endless:
				recording.CutAtLastAwaited()
			default:
				err = recording.For(ctx, settling)
			}
			results[i], failures[i] = recording.History, err
		})
	}
	running.Wait()
	histories := map[string]podrecord.History{}
	for i, script := range scripts {
		histories[script.Pod.Name] = results[i]
	}
	return histories, errors.Join(failures...)
}
