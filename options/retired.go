package options

import "github.com/minikcm/minikcm/internal/base/version"

// retiredRows are flags that upstream has dropped, and that units still pass.
func (f *Flags) retiredRows() []row {
	const toStderr = "It has no effect: logs go to standard error, in the --logging-format; kube-log-runner can write them to a file"
	c := &f.serving.config
	rows := []row{
		{"port", "0", port.into(&c.HealthPort), "It serves only health checks, over plain HTTP; the rest is on --secure-port"},
		{"address", "0.0.0.0", address.into(&c.HealthAddress), "It applies only to --port; the secure port has --bind-address"},
	}
	if f.program.component == version.Manager {
		rows = append(rows, row{"experimental-cluster-signing-duration", "", period.into(&f.loops.CSRSigning.Duration).of(signingLoop),
			"It works, under the name --cluster-signing-duration"})
	}
	return append(rows, []row{
		{"logtostderr", "", boolean.unused(), toStderr},
		{"alsologtostderr", "", boolean.unused(), toStderr},
		{"stderrthreshold", "", text.unused(), toStderr},
		{"log-dir", "", path.unused(), toStderr},
		{"log-file", "", path.unused(), toStderr},
		{"log-file-max-size", "", count.unused(), toStderr},
		{"log-backtrace-at", "", text.unused(), toStderr},
		{"add-dir-header", "", boolean.unused(), toStderr},
		{"one-output", "", boolean.unused(), toStderr},
		{"skip-headers", "", boolean.unused(), toStderr},
		{"skip-log-headers", "", boolean.unused(), toStderr},
	}...)
}

func (f *Flags) resolveRetired(cfg *Config) error {
	for _, r := range f.retiredRows() {
		if f.given(r.name) {
			cfg.warn("--%s belongs to an older release. %s", r.name, r.help)
		}
	}
	return nil
}
