package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/util/cert"
)

var tour = []struct {
	title string
	play  func(*guide)
}{
	{"A new namespace is made ready for pods", prepareNamespace},
	{"A ReplicaSet heals", healReplicaSet},
	{"A Service gets endpoints", exposeService},
	{"A node falls silent, and its pods move", silenceNode},
	{"A Deployment rolls out, and is undone", rollAndUndo},
	{"A namespace goes, with all that it holds", deleteNamespace},
	{"A certificate is issued", issueCertificate},
	{"A deletion is foretold, carried out and accounted for", cascade},
}

const (
	podTable = "get pods -l app=web -o custom-columns=NAME:.metadata.name,NODE:.spec.nodeName,IP:.status.podIP,DELETED:.metadata.deletionTimestamp"

	replicaSet = `
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: web}]
      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 2}]
`
	signingRequest = `
apiVersion: certificates.k8s.io/v1
kind: CertificateSigningRequest
metadata: {name: visitor}
spec: {signerName: kubernetes.io/kube-apiserver-client, usages: [client auth], expirationSeconds: 3600, request: %s}
`
)

func prepareNamespace(g *guide) {
	const contents = "serviceaccounts,configmaps"
	g.kubectl("create namespace " + namespace)
	g.awaitCount("the manager is at work", 2, contents, "{.items[*].metadata.name}")
	g.kubectl("get " + contents + " -o name")
}

func healReplicaSet(g *guide) {
	g.apply(replicaSet)
	victim := first(g.runningPods("web", 3))
	g.kubectl(podTable)
	g.kubectl("delete pod " + victim)
	g.runningPods("web", 3)
	g.say("Another pod has taken its place.")
	g.kubectl(podTable)
}

func exposeService(g *guide) {
	g.kubectl("expose replicaset web --port=80")
	addresses := g.awaitCount("the pods are listed", 3, "endpoints web", "{.subsets[*].addresses[*].ip}")
	g.say("Its endpoints are %v.", addresses)
}

func silenceNode(g *guide) {
	const nodes = "{.items[*].spec.nodeName}"
	node := first(g.awaitCount("the pods have nodes", 3, "pods", nodes))
	g.say("%s loses power. Here a node may be silent for 8 seconds, and these pods tolerate 2 more.", node)
	g.cluster.Nodes.Silence(node)
	g.awaitCount("three pods run elsewhere", 3, "pods --field-selector=status.phase=Running,spec.nodeName!="+node, nodes)
	g.kubectl("get nodes")
	g.kubectl(podTable)
	if g.err == nil {
		g.say("%s comes back, and its kubelet finishes the deletion.", node)
		g.cluster.Nodes.Revive(node)
	}
	g.runningPods("web", 3)
}

func rollAndUndo(g *guide) {
	const sets = "get replicasets -l app=shop -o custom-columns=NAME:.metadata.name,IMAGE:.spec.template.spec.containers[0].image,PODS:.spec.replicas"
	for _, command := range []string{
		"create deployment shop --image=shop:v1 --replicas=3",
		"set image deployment/shop shop=shop:v2",
		"rollout undo deployment/shop",
	} {
		g.kubectl(command)
		g.await("the rollout is done", "deployment shop",
			`{.metadata.generation}{"\t"}{.status['observedGeneration','replicas','updatedReplicas','availableReplicas']}`,
			func(words []string) bool {
				return len(words) > 0 && slices.Equal(words[1:], []string{words[0], "3", "3", "3"})
			})
		g.kubectl(sets)
	}
}

func cascade(g *guide) {
	const dependents = "replicasets,pods -l app=shop"
	g.awaitCount("the pods of the last rollout are gone", 3, "pods -l app=shop", "{.items[*].metadata.name}")
	pod := first(g.runningPods("shop", 3))
	g.say("The Deployment owns its ReplicaSets, which own the pods.")
	g.minikcm("plan --delete deployment/shop")
	g.kubectl("delete deployment shop")
	g.awaitCount("its dependents are gone", 0, dependents, "{.items[*].metadata.name}")
	g.kubectl("get " + dependents)
	g.minikcm("why pod/" + pod + " --log " + g.manager.LogFile)
}

func deleteNamespace(g *guide) {
	g.kubectl("create namespace scratch")
	g.kubectl("create deployment sketch --image=sketch --namespace=scratch")
	g.awaitCount("a pod runs there", 1, "pods --namespace=scratch --field-selector=status.phase=Running", "{.items[*].metadata.name}")
	g.kubectl("delete namespace scratch --wait=false")
	g.awaitCount("the namespace is gone", 0, "namespace scratch", "{.metadata.name}")
	g.kubectl("get pods,deployments,configmaps --namespace=scratch")
}

func issueCertificate(g *guide) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if g.err = err; err != nil {
		return
	}
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "visitor"}, nil, nil)
	if g.err = err; err != nil {
		return
	}
	g.apply(fmt.Sprintf(signingRequest, base64.StdEncoding.EncodeToString(request)))
	g.kubectl("certificate approve visitor")
	encoded := first(g.awaitCount("it is signed", 1, "csr visitor", "{.status.certificate}"))
	if g.err == nil {
		g.err = describeCertificate(g, encoded)
	}
}

func describeCertificate(g *guide, encoded string) error {
	pem, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return err
	}
	chain, err := cert.ParseCertsPEM(pem)
	if err != nil {
		return err
	}
	g.say("%s signed a certificate for %s, valid until %s.", chain[0].Issuer, chain[0].Subject, chain[0].NotAfter.Format(time.RFC1123))
	return chain[0].CheckSignatureFrom(g.cluster.CA.Cert)
}
