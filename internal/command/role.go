package command

// Role is the relation of a command's author to the case.
type Role int

// The roles. Each has the permissions of those before it.
const (
	// ThirdParty may give no command.
	ThirdParty Role = iota
	Reporter
	Maintainer
)

// ChangesMute reports whether the command is "mute" or "unmute".
func (c Command) ChangesMute() bool { return c.Verb == Mute || c.Verb == Unmute }

// RequiredRole returns the lowest role that may give the command.
func (c Command) RequiredRole() Role {
	if c.ChangesMute() || c.Verb == Retest && len(c.Toolchains)+len(c.Flags) == 0 {
		return Reporter
	}
	return Maintainer
}

// ResolveRole returns the role in which the author gives the command. It calls isMaintainer, which may
// make a request, only if the result matters. An error means that it is unknown whether the command is allowed.
func (c Command) ResolveRole(isReporter bool, isMaintainer func() (bool, error)) (Role, error) {
	isAllowed := isReporter && c.RequiredRole() == Reporter
	if isAllowed && c.Verb != Unmute {
		return Reporter, nil
	}
	switch maintainer, err := isMaintainer(); {
	case err != nil && !isAllowed:
		return ThirdParty, err
	case err == nil && maintainer:
		return Maintainer, nil
	case isReporter:
		return Reporter, nil
	}
	return ThirdParty, nil
}

// MuteState is the effect of a thread's "mute" and "unmute" commands.
type MuteState struct {
	IsMuted bool
	// ByMaintainer is true for a mute that the reporter cannot undo.
	ByMaintainer bool
}

// Apply returns the state after an author with role has given c.
func (s MuteState) Apply(c Command, role Role) MuteState {
	switch {
	case role < c.RequiredRole():
	case c.Verb == Mute:
		return MuteState{IsMuted: true, ByMaintainer: s.ByMaintainer || role == Maintainer}
	case c.Verb == Unmute && (role == Maintainer || !s.ByMaintainer):
		return MuteState{}
	}
	return s
}
