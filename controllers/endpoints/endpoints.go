package endpoints

import "time"

type Config struct{ BatchPeriod time.Duration }
