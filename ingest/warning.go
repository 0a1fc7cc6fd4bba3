package ingest

import "errors"

// WarningError is a defect of an input that was read nevertheless. It is shown, but does not make the command fail.
type WarningError struct{ Err error }

func (w WarningError) Error() string { return w.Err.Error() }

func (w WarningError) Unwrap() error { return w.Err }

// IsWarning reports whether err wraps a [WarningError].
func IsWarning(err error) bool {
	_, isWarning := errors.AsType[WarningError](err)
	return isWarning
}
