// Package revision keeps the history of a workload's templates in ControllerRevisions.
package revision
