package job

import (
	"errors"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/minikcm/minikcm/controllers/gates"
	"github.com/minikcm/minikcm/controllers/internal/objects"
	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds"
)

type (
	workload = schedulingv1beta1.Workload
	podGroup = schedulingv1beta1.PodGroup
)

// groups gives a Job a Workload and a PodGroup, by which the scheduler treats its pods as one. The garbage collector removes both.
type groups struct {
	gates            gates.Settings
	jobs             *loop.Kind[*batchv1.Job]
	workloads        *loop.Kind[*workload]
	podGroups        *loop.Kind[*podGroup]
	workloadsByOwner loop.Index[*workload, types.UID]
	podGroupsByOwner loop.Index[*podGroup, types.UID]
}

func (cfg Config) watchGroups(l *loop.Loop, jobs *loop.Kind[*batchv1.Job]) *groups {
	g := &groups{gates: cfg.Gates, jobs: jobs, workloads: loop.Watch(l, kinds.Workloads), podGroups: loop.Watch(l, kinds.PodGroups)}
	g.workloadsByOwner, g.podGroupsByOwner = loop.ByOwner(g.workloads), loop.ByOwner(g.podGroups)
	return g
}

// ensure returns the name of the PodGroup that a Job's new pods join, or "" if they join none or it could not be created.
func (g *groups) ensure(p *loop.Pass, o *observed) (string, error) {
	if g.gates.Off(gates.WorkloadWithJob) || o.Spec.Template.Spec.SchedulingGroup != nil {
		return "", nil
	}
	parent, hasWorkload := controlled(o.Job, g.workloadsByOwner)
	group, hasGroup := controlled(o.Job, g.podGroupsByOwner)
	// A Job that asks for nothing gets a group only under the gate, and only if none of its pods has been made without one.
	isFresh := len(o.pods) == 0 && o.Status.Succeeded+o.Status.Failed == 0
	byDefault := g.gates.On(gates.WorkloadWithJob) && isFresh && g.podGroups.Served()
	switch {
	case hasWorkload && hasGroup:
		return group.Name, g.resize(p, o.Job, parent, group)
	case hasGroup:
		return group.Name, nil
	case o.Spec.Scheduling == nil && !byDefault:
		return "", nil
	case !g.podGroups.Served():
		return "", loop.BadInput(errors.New("spec.scheduling needs PodGroups in scheduling.k8s.io/v1beta1, which the API server does not serve"))
	}

	var err error
	if !hasWorkload {
		parent, err = g.workloads.Create(p, newWorkload(o.Job))
		if err := g.report(p, o.Job, "Workload", nameFor(o.Job), err); err != nil {
			return "", err
		}
	}
	if len(parent.Spec.PodGroupTemplates) == 0 {
		return "", loop.BadInput(fmt.Errorf("the Workload %s has no template for a PodGroup", parent.Name))
	}
	fresh := newPodGroup(o.Job, parent)
	_, err = g.podGroups.Create(p, fresh)
	if err := g.report(p, o.Job, "PodGroup", fresh.Name, err); err != nil {
		return "", err
	}
	return fresh.Name, nil
}

func controlled[T loop.Whole](job *batchv1.Job, byOwner loop.Index[T, types.UID]) (oldest T, found bool) {
	own := slices.DeleteFunc(byOwner.Get(job.UID), func(o T) bool { return !objects.Controls(job, o) })
	if len(own) == 0 {
		return oldest, false
	}
	return slices.MinFunc(own, objects.ByAge), true
}

func (g *groups) report(p *loop.Pass, job *batchv1.Job, kind, name string, err error) error {
	if err == nil {
		g.jobs.Event(p, job, kind+"Created", "Created the %s %s", kind, name)
		return nil
	}
	if !loop.Routine(err) {
		g.jobs.Warn(p, job, "Failed"+kind+"Create", "Cannot create the %s %s: %v", kind, name, err)
	}
	return fmt.Errorf("creating the %s %s: %w", kind, name, err)
}

// resize follows a gang's size, which is all of spec.scheduling that can change.
func (g *groups) resize(p *loop.Pass, job *batchv1.Job, parent *workload, group *podGroup) error {
	wanted := templateFor(job).SchedulingPolicy.Gang
	if wanted == nil || group.Spec.SchedulingPolicy.Gang == nil {
		return nil
	}
	_, workloadErr := g.workloads.Update(p, parent, func(w *workload) {
		for _, template := range w.Spec.PodGroupTemplates {
			if gang := template.SchedulingPolicy.Gang; gang != nil {
				gang.MinCount = wanted.MinCount
			}
		}
	})
	_, groupErr := g.podGroups.Update(p, group, func(group *podGroup) { group.Spec.SchedulingPolicy.Gang.MinCount = wanted.MinCount })
	return errors.Join(workloadErr, groupErr)
}

// nameFor is the same in every pass, so that a create whose reply was lost has no twin. It fits a DNS label.
func nameFor(job *batchv1.Job) string {
	const room = 54
	hash := fnv.New32a()
	hash.Write([]byte(job.UID))
	return fmt.Sprintf("%s-%08x", strings.TrimRight(job.Name[:min(len(job.Name), room)], "."), hash.Sum32())
}

func newWorkload(job *batchv1.Job) *workload {
	jobs := kinds.Jobs.API()
	return &workload{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: job.Namespace, Name: nameFor(job), OwnerReferences: []metav1.OwnerReference{objects.ControllerRef(jobs, job)},
		},
		Spec: schedulingv1beta1.WorkloadSpec{
			ControllerRef:     &schedulingv1beta1.TypedLocalObjectReference{APIGroup: jobs.Group, Kind: jobs.Kind, Name: job.Name},
			PodGroupTemplates: []schedulingv1beta1.PodGroupTemplate{templateFor(job)},
		},
	}
}

func templateFor(job *batchv1.Job) schedulingv1beta1.PodGroupTemplate {
	template := schedulingv1beta1.PodGroupTemplate{Name: "pods", PriorityClassName: job.Spec.Template.Spec.PriorityClassName}
	asked := ptr.Deref(job.Spec.Scheduling, batchv1.JobSchedulingConfiguration{})
	if policy := asked.SchedulingPolicy; policy != nil && policy.Gang != nil {
		size := ptr.Deref(policy.Gang.MinCount, ptr.Deref(job.Spec.Parallelism, 1))
		template.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: max(size, 1)}
	} else {
		template.SchedulingPolicy.Basic = &schedulingv1beta1.BasicSchedulingPolicy{}
	}
	if asked.SchedulingConstraints != nil {
		template.SchedulingConstraints = &schedulingv1beta1.PodGroupSchedulingConstraints{}
		for _, topology := range asked.SchedulingConstraints.Topology {
			template.SchedulingConstraints.Topology = append(template.SchedulingConstraints.Topology, schedulingv1beta1.TopologyConstraint(topology))
		}
	}
	if mode := asked.DisruptionMode; mode != nil {
		template.DisruptionMode = &schedulingv1beta1.DisruptionMode{
			Single: (*schedulingv1beta1.SingleDisruptionMode)(mode.Single), All: (*schedulingv1beta1.AllDisruptionMode)(mode.All),
		}
	}
	for _, claim := range asked.ResourceClaims {
		template.ResourceClaims = append(template.ResourceClaims, schedulingv1beta1.PodGroupResourceClaim(claim))
	}
	return template
}

func newPodGroup(job *batchv1.Job, parent *workload) *podGroup {
	template, workloads := parent.Spec.PodGroupTemplates[0].DeepCopy(), kinds.Workloads.API()
	owners := []metav1.OwnerReference{
		objects.ControllerRef(kinds.Jobs.API(), job),
		{APIVersion: workloads.GroupVersion().String(), Kind: workloads.Kind, Name: parent.Name, UID: parent.UID},
	}
	return &podGroup{
		ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: nameFor(job), OwnerReferences: owners},
		Spec: schedulingv1beta1.PodGroupSpec{
			WorkloadRef:      &schedulingv1beta1.WorkloadReference{WorkloadName: parent.Name, TemplateName: template.Name},
			SchedulingPolicy: template.SchedulingPolicy, SchedulingConstraints: template.SchedulingConstraints,
			ResourceClaims: template.ResourceClaims, DisruptionMode: template.DisruptionMode, PriorityClassName: template.PriorityClassName,
		},
	}
}
