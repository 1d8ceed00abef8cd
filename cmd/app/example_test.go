package app_test

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/cmd/app"
	"github.com/minikcm/minikcm/loop"
)

// This is a whole program: the minikcm command with one more loop, which --controllers=census runs alone.
func ExampleMain() {
	app.Main(loop.Spec{Name: "census", Setup: func(l *loop.Loop) {
		nodes := loop.Watch(l, loop.Typed[*corev1.Node](loop.API{Version: "v1", Kind: "Node", Resource: "nodes"}))
		loop.Reconcile(nodes, "census", func(p *loop.Pass, node *corev1.Node) error {
			p.Logger().Info("Saw a node", "kubelet", node.Status.NodeInfo.KubeletVersion)
			return nil
		})
	}})
}
