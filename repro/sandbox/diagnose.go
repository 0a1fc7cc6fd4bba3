package sandbox

import (
	"os"
	"strings"
)

// StartError describes why the sandbox cannot start on this host.
type StartError struct {
	Cause string
	// FixHint is the command or action that fixes the cause, if one is known.
	FixHint string
	// isUnknownOption is set if bubblewrap rejected an option.
	isUnknownOption bool
}

func (e *StartError) Error() string {
	message := "the sandbox cannot start: " + e.Cause
	if e.FixHint != "" {
		message += "; to fix it: " + e.FixHint
	}
	return message
}

const unknownOptionMessage = "bwrap: Unknown option"

const appArmorFixHint = `echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' | ` +
	`sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap`

// diagnoseLaunchFailure returns the [StartError] for a failed launch, based on the first line of output.
func diagnoseLaunchFailure(output string) error {
	return newStartError(output, func(name string) string {
		value, _ := os.ReadFile("/proc/sys/" + strings.ReplaceAll(name, ".", "/"))
		return strings.TrimSpace(string(value))
	})
}

func newStartError(output string, readSysctl func(name string) string) *StartError {
	line, _, _ := strings.Cut(output, "\n")
	newError := func(cause, fixHint string) *StartError {
		return &StartError{Cause: cause + " (" + line + ")", FixHint: fixHint}
	}
	// AppArmor allows creating the namespace, then denies its first use.
	isNamespaceDenied := strings.Contains(line, "namespace") || strings.Contains(line, "uid map") ||
		strings.Contains(line, "Operation not permitted")
	switch {
	case strings.Contains(line, unknownOptionMessage):
		failure := newError("bubblewrap is too old",
			"put a newer bwrap first on PATH, such as that of `micromamba create -p /opt/bubblewrap -c conda-forge bubblewrap`")
		failure.isUnknownOption = true
		return failure
	case !isNamespaceDenied:
		return &StartError{Cause: line}
	case readSysctl("user.max_user_namespaces") == "0":
		return newError("user namespaces are disabled", "sudo sysctl -w user.max_user_namespaces=15000")
	case readSysctl("kernel.unprivileged_userns_clone") == "0":
		return newError("user namespaces are disabled", "sudo sysctl -w kernel.unprivileged_userns_clone=1")
	case readSysctl("kernel.apparmor_restrict_unprivileged_userns") == "1":
		return newError("AppArmor denies bubblewrap its user namespace", appArmorFixHint)
	default:
		return newError("a container or service manager forbids namespaces",
			"start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined "+
				"--security-opt systempaths=unconfined, or remove RestrictNamespaces and ProtectKernel* from the systemd unit")
	}
}
