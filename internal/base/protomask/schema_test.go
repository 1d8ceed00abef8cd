package protomask

import (
	"reflect"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"
)

func TestASchemaCoversAllThatItsTypeEncodes(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(*runtime.RawExtension, randfill.Continue) {}, func(*metav1.FieldsV1, randfill.Continue) {})
	for _, o := range []interface{ Marshal() ([]byte, error) }{
		&appsv1.Deployment{}, &appsv1.StatefulSet{}, &appsv1.ControllerRevision{}, &batchv1.CronJob{}, &autoscalingv2.HorizontalPodAutoscaler{},
		&certificatesv1.CertificateSigningRequest{}, &corev1.Pod{}, &corev1.PersistentVolume{}, &corev1.Secret{}, &corev1.ResourceQuota{},
		&discoveryv1.EndpointSlice{}, &policyv1.PodDisruptionBudget{}, &resourcev1.ResourceClaim{},
	} {
		filler.Fill(o)
		encoded, err := o.Marshal()
		if err != nil || !SchemaOf(reflect.TypeOf(o)).Covers(encoded) {
			t.Errorf("%T is not covered (%v)", o, err)
		}
	}
}

func TestASchemaNoticesAnUnknownFieldAtAnyDepth(t *testing.T) {
	const unknown, spec, template, containers = 999, 2, 3, 2
	schema := SchemaOf(reflect.TypeFor[appsv1.Deployment]())
	for _, path := range [][]protowire.Number{{}, {spec}, {spec, template, spec}, {spec, template, spec, containers}} {
		message := protowire.AppendVarint(protowire.AppendTag(nil, unknown, protowire.VarintType), 0)
		for i := len(path) - 1; i >= 0; i-- {
			message = protowire.AppendBytes(protowire.AppendTag(nil, path[i], protowire.BytesType), message)
		}
		if schema.Covers(message) {
			t.Errorf("a field below %v went unnoticed", path)
		}
	}
}
