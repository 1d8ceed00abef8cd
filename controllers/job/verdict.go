package job

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// checks decide a Job's fate, in this order. One that applies returns the condition's message.
var checks = []struct {
	verdict batchv1.JobConditionType
	reason  string
	check   func(*run) (message string, applies bool)
}{
	{batchv1.JobFailureTarget, batchv1.JobReasonPodFailurePolicy, (*run).failedByRule},
	{batchv1.JobFailureTarget, batchv1.JobReasonBackoffLimitExceeded, (*run).failedTooOften},
	{batchv1.JobFailureTarget, batchv1.JobReasonDeadlineExceeded, (*run).ranTooLong},
	{batchv1.JobFailureTarget, batchv1.JobReasonMaxFailedIndexesExceeded, (*run).lostTooManyIndexes},
	{batchv1.JobFailureTarget, batchv1.JobReasonFailedIndexes, (*run).endedWithLostIndexes},
	{batchv1.JobSuccessCriteriaMet, batchv1.JobReasonSuccessPolicy, (*run).succeededByRule},
	{batchv1.JobSuccessCriteriaMet, batchv1.JobReasonCompletionsReached, (*run).reachedCompletions},
}

func (r *run) judge() *batchv1.JobCondition {
	for _, c := range checks {
		if message, applies := c.check(r); applies {
			return &batchv1.JobCondition{Type: c.verdict, Reason: c.reason, Message: message}
		}
	}
	return nil
}

func (r *run) failedByRule() (string, bool) {
	for _, p := range r.fresh {
		if action, why := r.ruleFor(p); action == batchv1.PodFailurePolicyActionFailJob {
			return why, true
		}
	}
	return "", false
}

func (r *run) failedTooOften() (string, bool) {
	limit := r.Spec.BackoffLimit
	return "Job has reached the specified backoff limit", limit != nil && (r.failed > int(*limit) || r.restarts() >= max(int(*limit), 1))
}

// restarts counts the failures that kubelets have retried in place.
func (r *run) restarts() (total int) {
	if r.Spec.Template.Spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return 0
	}
	for _, p := range r.pods {
		if p.Phase == corev1.PodRunning || p.Phase == corev1.PodPending {
			for _, state := range p.States {
				total += int(state.Restarts)
			}
		}
	}
	return total
}

func (r *run) ranTooLong() (string, bool) {
	deadline := r.deadline()
	return "Job was active longer than specified deadline", !deadline.IsZero() && !r.now.Before(deadline)
}

func (r *run) lostTooManyIndexes() (string, bool) {
	limit := r.Spec.MaxFailedIndexes
	return "Job has exceeded the specified maximal number of failed indexes", limit != nil && r.lost.count() > int(*limit)
}

func (r *run) endedWithLostIndexes() (string, bool) {
	return "Job has failed indexes", len(r.lost) > 0 && r.lost.count()+r.succeeded >= r.completions()
}

func (r *run) succeededByRule() (string, bool) {
	if r.Spec.SuccessPolicy == nil {
		return "", false
	}
	for i, rule := range r.Spec.SuccessPolicy.Rules {
		have, need := r.succeeded, 0
		if rule.SucceededIndexes != nil {
			named := parseIndexes(*rule.SucceededIndexes, r.completions())
			have, need = r.done.overlap(named), named.count()
		}
		if rule.SucceededCount != nil {
			need = int(*rule.SucceededCount)
		}
		if need > 0 && have >= need {
			return fmt.Sprint("Matched rules at index ", i), true
		}
	}
	return "", false
}

// reachedCompletions needs one success of a Job with no completions, whose pods share a queue of work.
func (r *run) reachedCompletions() (string, bool) {
	enough := r.succeeded >= r.completions() && (r.Spec.Completions != nil || r.succeeded > 0)
	return "Reached expected number of succeeded pods", enough && len(r.active) == 0
}

// ruleFor returns the action of the first rule of the pod failure policy that a failed pod matches, and why it does.
func (r *run) ruleFor(p *pod.Pod) (action batchv1.PodFailurePolicyAction, why string) {
	if r.Spec.PodFailurePolicy == nil || p.Phase != corev1.PodFailed {
		return batchv1.PodFailurePolicyActionCount, ""
	}
	for i, rule := range r.Spec.PodFailurePolicy.Rules {
		if match := matchRule(rule, p); match != "" {
			return rule.Action, fmt.Sprintf("%s matching %s rule at index %d", match, rule.Action, i)
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

// matchRule says what about the pod matches, or returns "".
func matchRule(rule batchv1.PodFailurePolicyRule, p *pod.Pod) string {
	for _, pattern := range rule.OnPodConditions {
		if p.Condition(pattern.Type).Status == pattern.Status {
			return fmt.Sprintf("Pod %s has condition %s", loop.KeyOf(p), pattern.Type)
		}
	}
	codes := rule.OnExitCodes
	if codes == nil {
		return ""
	}
	for _, state := range p.States {
		if state.Exit == nil || state.Exit.Code == 0 || codes.ContainerName != nil && *codes.ContainerName != state.Name {
			continue
		}
		if slices.Contains(codes.Values, state.Exit.Code) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
			return fmt.Sprintf("Container %s for pod %s failed with exit code %d", state.Name, loop.KeyOf(p), state.Exit.Code)
		}
	}
	return ""
}
