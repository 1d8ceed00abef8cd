package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	promv1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

type sample struct {
	value float64
	at    time.Time
}

// A doubt is why the loop holds its output, in the words of the status.
type doubt struct{ reason, message string }

func measure(ctx context.Context, prometheus promv1.API, s spec, now time.Time) (sample, *doubt) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	value, unsure := number(ctx, prometheus, s.Query, now)
	if unsure != nil {
		return sample{}, unsure
	}
	// An answer bears the time of the question, so the age of its data takes a second one. The newline ends any comment.
	seconds, unsure := number(ctx, prometheus, cmp.Or(s.SampledAt, "timestamp("+s.Query+"\n)"), now)
	if unsure != nil {
		return sample{}, unsure
	}
	at := time.UnixMilli(int64(seconds * 1000))
	if now.Sub(at) > s.MaxAge.Duration {
		return sample{}, &doubt{"SignalStale", "the last sample is from " + at.UTC().Format(time.RFC3339)}
	}
	return sample{value, at}, nil
}

func number(ctx context.Context, prometheus promv1.API, query string, now time.Time) (float64, *doubt) {
	answer, _, err := prometheus.Query(ctx, query, now)
	if err != nil {
		return 0, &doubt{"QueryFailed", err.Error()}
	}
	series, isVector := answer.(model.Vector)
	switch {
	case !isVector || len(series) > 1:
		return 0, &doubt{"SignalAmbiguous", fmt.Sprintf("%q must give one series", query)}
	case len(series) == 0:
		return 0, &doubt{"SignalMissing", fmt.Sprintf("%q gives no series", query)}
	}
	value := float64(series[0].Value)
	switch {
	case math.IsNaN(value) || math.IsInf(value, 0) || series[0].Histogram != nil:
		return 0, &doubt{"SignalNotANumber", fmt.Sprintf("%q gives no finite number", query)}
	case value < 0:
		return 0, &doubt{"SignalNegative", fmt.Sprintf("%q gives %v", query, value)}
	}
	return value, nil
}
