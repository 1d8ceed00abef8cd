// Floor is the least that a controller manager could do in the benchmark, and shows how much is left to gain.
//
// It lists and watches the paths that it is given, and decodes only each object's name. It keeps no cache and decides nothing:
// for each step that is named on its standard input, it sends the writes that the step cannot do without.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	kubeconfig := flag.String("kubeconfig", "", "the cluster")
	templateFile := flag.String("template", "", "a pod template, as protobuf")
	whole := flag.String("whole", "", "the paths to watch whole, with spaces between them")
	metadata := flag.String("metadata", "", "the paths to watch as metadata")
	flag.Parse()

	config := must(clientcmd.BuildConfigFromFlags("", *kubeconfig))
	config.DisableCompression = true
	c := &client{host: config.Host, http: must(rest.HTTPClientFor(config))}
	var template corev1.PodTemplateSpec
	check(template.Unmarshal(must(os.ReadFile(*templateFile))))
	w := newWriter(c, template)

	var listed sync.WaitGroup
	for _, path := range strings.Fields(*whole) {
		listed.Go(func() { c.follow(path, false, w.observe) })
	}
	for _, path := range strings.Fields(*metadata) {
		listed.Go(func() { c.follow(path, true, w.observe) })
	}
	listed.Wait()
	fmt.Println("done: start")

	steps := map[string]func(){"scale": w.scale, "rollout": w.rollout, "cascade": w.cascade}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		steps[lines.Text()]()
		fmt.Println("done:", lines.Text())
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
