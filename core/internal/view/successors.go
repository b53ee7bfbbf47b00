package view

type cachedSuccessor struct{}
