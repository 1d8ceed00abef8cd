package job

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/minikcm/minikcm/loop"
	"github.com/minikcm/minikcm/loop/kinds/pod"
)

// checks decide a Job's outcome. The first that applies wins, and gives the condition its message.
var checks = []struct {
	outcome batchv1.JobConditionType
	reason  string
	check   func(*progress) (message string, applies bool)
}{
	{batchv1.JobFailureTarget, batchv1.JobReasonPodFailurePolicy, (*progress).failedByRule},
	{batchv1.JobFailureTarget, batchv1.JobReasonBackoffLimitExceeded, (*progress).failedTooOften},
	{batchv1.JobFailureTarget, batchv1.JobReasonDeadlineExceeded, (*progress).ranTooLong},
	{batchv1.JobFailureTarget, batchv1.JobReasonMaxFailedIndexesExceeded, (*progress).tooManyFailedIndexes},
	{batchv1.JobFailureTarget, batchv1.JobReasonFailedIndexes, (*progress).endedWithFailedIndexes},
	{batchv1.JobSuccessCriteriaMet, batchv1.JobReasonSuccessPolicy, (*progress).succeededByRule},
	{batchv1.JobSuccessCriteriaMet, batchv1.JobReasonCompletionsReached, (*progress).reachedCompletions},
}

// decideOutcome returns the condition SuccessCriteriaMet or FailureTarget, or nil if the Job is to go on.
func decideOutcome(j *progress) *batchv1.JobCondition {
	for _, c := range checks {
		if message, applies := c.check(j); applies {
			return &batchv1.JobCondition{Type: c.outcome, Reason: c.reason, Message: message}
		}
	}
	return nil
}

func isFailure(outcome *batchv1.JobCondition) bool {
	return outcome != nil && outcome.Type == batchv1.JobFailureTarget
}

func (j *progress) failedByRule() (string, bool) {
	for _, p := range j.notYetInStatus {
		if action, why := j.ruleFor(p); action == batchv1.PodFailurePolicyActionFailJob {
			return why, true
		}
	}
	return "", false
}

func (j *progress) failedTooOften() (string, bool) {
	limit := j.Spec.BackoffLimit
	return "Job has reached the specified backoff limit", limit != nil && (j.failed > int(*limit) || j.restarts() >= max(int(*limit), 1))
}

// restarts counts the failures that kubelets have retried in place.
func (j *progress) restarts() (total int) {
	if j.Spec.Template.Spec.RestartPolicy != corev1.RestartPolicyOnFailure {
		return 0
	}
	for _, p := range j.pods {
		if p.Phase == corev1.PodRunning || p.Phase == corev1.PodPending {
			for _, state := range p.States {
				total += int(state.Restarts)
			}
		}
	}
	return total
}

func (j *progress) ranTooLong() (string, bool) {
	return "Job was active longer than specified deadline", !j.deadline.IsZero() && !j.now.Before(j.deadline)
}

func (j *progress) tooManyFailedIndexes() (string, bool) {
	limit := j.Spec.MaxFailedIndexes
	return "Job has exceeded the specified maximal number of failed indexes", limit != nil && j.failedIndexes.count() > int(*limit)
}

func (j *progress) endedWithFailedIndexes() (string, bool) {
	return "Job has failed indexes", len(j.failedIndexes) > 0 && j.failedIndexes.count()+j.succeeded >= j.completions()
}

func (j *progress) succeededByRule() (string, bool) {
	if j.Spec.SuccessPolicy == nil {
		return "", false
	}
	for i, rule := range j.Spec.SuccessPolicy.Rules {
		have, need := j.succeeded, 0
		if rule.SucceededIndexes != nil {
			named := parseIndexes(*rule.SucceededIndexes, j.completions())
			have, need = j.completedIndexes.overlap(named), named.count()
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

// reachedCompletions is content with one success if spec.completions is unset, because the pods then share a work queue.
func (j *progress) reachedCompletions() (string, bool) {
	enough := j.succeeded >= j.completions() && (j.Spec.Completions != nil || j.succeeded > 0)
	return "Reached expected number of succeeded pods", enough && len(j.active) == 0
}

// ruleFor returns the action of the first rule of the pod failure policy that a failed pod matches, and why it does.
func (o *observed) ruleFor(p *pod.Pod) (action batchv1.PodFailurePolicyAction, why string) {
	if o.Spec.PodFailurePolicy == nil || p.Phase != corev1.PodFailed {
		return batchv1.PodFailurePolicyActionCount, ""
	}
	for i, rule := range o.Spec.PodFailurePolicy.Rules {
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
