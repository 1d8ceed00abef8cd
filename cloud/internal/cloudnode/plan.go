package cloudnode

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	cloudprovider "k8s.io/cloud-provider"
	cloudapi "k8s.io/cloud-provider/api"

	"github.com/minikcm/minikcm/cloud/internal/provider"
)

// stableLabels maps each beta label to the one that has replaced it. Old volumes and pods still select by the former.
var stableLabels = map[string]string{
	corev1.LabelInstanceType:            corev1.LabelInstanceTypeStable,
	corev1.LabelFailureDomainBetaZone:   corev1.LabelTopologyZone,
	corev1.LabelFailureDomainBetaRegion: corev1.LabelTopologyRegion,
}

func uninitialized(node *corev1.Node) bool {
	return provider.HasTaint(node, cloudapi.TaintExternalCloudProvider)
}

// providedIPs returns the kubelet's --node-ip, which has one address of each family at most.
func providedIPs(node *corev1.Node) string {
	return node.Annotations[cloudapi.AnnotationAlphaProvidedIPAddr]
}

// labelsFor returns the labels that a new node is to get.
func labelsFor(node *corev1.Node, instance *cloudprovider.InstanceMetadata) map[string]string {
	labels := map[string]string{}
	for key, value := range instance.AdditionalLabels {
		if _, taken := node.Labels[key]; !taken && !reserved(key) {
			labels[key] = value
		}
	}
	for beta, value := range map[string]string{
		corev1.LabelInstanceType:            instance.InstanceType,
		corev1.LabelFailureDomainBetaZone:   instance.Zone,
		corev1.LabelFailureDomainBetaRegion: instance.Region,
	} {
		if value != "" {
			labels[beta], labels[stableLabels[beta]] = value, value
		}
	}
	return labels
}

// reserved reports whether a label belongs to Kubernetes itself.
func reserved(key string) bool {
	domain, _, prefixed := strings.Cut(key, "/")
	return prefixed && (strings.HasSuffix("."+domain, ".kubernetes.io") || strings.HasSuffix("."+domain, ".k8s.io"))
}

// outdatedStableLabels returns the stable labels that differ from a node's beta ones, with the values of those.
func outdatedStableLabels(node *corev1.Node) map[string]string {
	labels := map[string]string{}
	for beta, stable := range stableLabels {
		if value, labelled := node.Labels[beta]; labelled && node.Labels[stable] != value {
			labels[stable] = value
		}
	}
	return labels
}

// addressesFor returns the addresses that a node is to have.
// Those that its kubelet was given come first, and displace others of their type.
func addressesFor(node *corev1.Node, fromCloud []corev1.NodeAddress) ([]corev1.NodeAddress, error) {
	all := slices.Clone(fromCloud)
	if !hasType(all, corev1.NodeHostName) {
		if i := slices.IndexFunc(node.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeHostName }); i >= 0 {
			all = append(all, node.Status.Addresses[i])
		}
	}
	if providedIPs(node) == "" {
		return all, nil
	}
	var chosen []corev1.NodeAddress
	for text := range strings.SplitSeq(providedIPs(node), ",") {
		provided, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("the kubelet's --node-ip %q is no IP address", text)
		}
		matching := slices.DeleteFunc(slices.Clone(all), func(a corev1.NodeAddress) bool {
			ip, err := netip.ParseAddr(a.Address)
			return err != nil || ip != provided
		})
		if len(matching) == 0 {
			return nil, fmt.Errorf("the kubelet's --node-ip %s is not among the instance's addresses", provided)
		}
		chosen = append(chosen, matching...)
	}
	others := slices.DeleteFunc(all, func(a corev1.NodeAddress) bool { return hasType(chosen, a.Type) })
	return append(chosen, others...), nil
}

func hasType(addresses []corev1.NodeAddress, kind corev1.NodeAddressType) bool {
	return slices.ContainsFunc(addresses, func(a corev1.NodeAddress) bool { return a.Type == kind })
}

// sameAddresses minds the order only within a type, where the first address is the one that is used.
func sameAddresses(a, b []corev1.NodeAddress) bool {
	byType := func(a, b corev1.NodeAddress) int { return cmp.Compare(a.Type, b.Type) }
	return slices.Equal(slices.SortedStableFunc(slices.Values(a), byType), slices.SortedStableFunc(slices.Values(b), byType))
}
