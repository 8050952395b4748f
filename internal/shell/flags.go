package shell

// RepeatFlag returns " NAME=VALUE" for each of values, quoted for a shell.
func RepeatFlag(name string, values []string) (flags string) {
	for _, value := range values {
		flags += " " + name + "=" + Quote(value)
	}
	return flags
}
