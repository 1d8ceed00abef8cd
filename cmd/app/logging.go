package app

import (
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-base/logs"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json
)

// loggingFlags gives each of component-base's flags a help of one line, and the field that its errors name.
var loggingFlags = []struct{ name, field, help string }{
	{"v", "verbosity", "Log level; 0 is nearly silent"},
	{"vmodule", "vmodule", "Log levels by source file, in the text format only"},
	{"logging-format", "format", "Format of the log: text or json"},
	{"log-flush-frequency", "flushFrequency", "Longest time that a line stays in a buffer"},
	{"log-text-split-stream", "", "In the text format, send all but errors to standard output"},
	{"log-text-info-buffer-size", "", "Bytes of buffer for that output"},
	{"log-json-split-stream", "", "In the JSON format, send all but errors to standard output"},
	{"log-json-info-buffer-size", "", "Bytes of buffer for that output"},
}

type logging struct {
	config *logsapi.LoggingConfiguration
	flags  *pflag.FlagSet
	// structured is set once every line of output has to be JSON.
	structured bool
}

func newLogging() *logging {
	l := &logging{config: logsapi.NewLoggingConfiguration(), flags: pflag.NewFlagSet("", pflag.ContinueOnError)}
	l.flags.SortFlags = false
	logsapi.AddFlags(l.config, l.flags)
	for _, flag := range loggingFlags {
		l.flags.Lookup(flag.name).Usage = flag.help
	}
	return l
}

// start configures the process's logger, which can be done only once.
func (l *logging) start() error {
	// minikcm has no feature gates, so each logging flag works without one.
	gates := featuregate.NewFeatureGate()
	if err := logsapi.AddFeatureGates(gates); err != nil {
		return err
	}
	if err := gates.SetFromMap(map[string]bool{string(logsapi.LoggingAlphaOptions): true}); err != nil {
		return err
	}
	for _, fault := range logsapi.Validate(l.config, gates, nil) {
		for _, flag := range loggingFlags {
			if flag.field == fault.Field {
				return fmt.Errorf("--%s=%s: %s", flag.name, l.flags.Lookup(flag.name).Value, fault.Detail)
			}
		}
	}
	logs.InitLogs()
	if err := logsapi.ValidateAndApply(l.config, gates); err != nil {
		return fmt.Errorf("the logging flags: %w", err)
	}
	l.structured = l.config.Format == logsapi.JSONLogFormat
	return nil
}
