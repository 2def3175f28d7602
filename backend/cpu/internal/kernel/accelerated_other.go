package kernel

func accelerated() []*Set { return nil }
