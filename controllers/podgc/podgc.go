package podgc

type Config struct{ TerminatedThreshold int32 }
