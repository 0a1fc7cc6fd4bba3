package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Volume is a host directory that a build sees at another path.
type Volume struct {
	Source, Target string
	IsReadOnly     bool
	// Overlay, if set, is a directory that receives all writes, so that Source stays unchanged. The launch fails with a
	// [StartError] if bubblewrap or the filesystem does not support overlays.
	Overlay string
}

// The subdirectories of [Volume.Overlay] that overlayfs requires.
const (
	upperDirectory = "upper"
	workDirectory  = "work"
)

// prepare creates the volume's directories, and lets the sandbox's user write to them.
func (v Volume) prepare() error {
	directories := []string{v.Source}
	if v.Overlay != "" {
		directories = append(directories, filepath.Join(v.Overlay, upperDirectory), filepath.Join(v.Overlay, workDirectory))
	}
	for _, directory := range directories {
		if err := os.MkdirAll(directory, 0o755); err != nil {
			return err
		}
	}
	for _, directory := range v.listHostPaths() {
		if err := transferOwnership(directory); err != nil {
			return err
		}
	}
	return nil
}

// transferOwnership gives the files below directory to the sandbox's user, if that is not the current one.
func transferOwnership(directory string) error {
	credential := selectCredential()
	if credential == nil {
		return nil
	}
	return filepath.WalkDir(directory, func(path string, _ fs.DirEntry, err error) error {
		var status syscall.Stat_t
		if err != nil || syscall.Lstat(path, &status) == nil && status.Uid == credential.Uid {
			return err
		}
		return os.Lchown(path, int(credential.Uid), int(credential.Gid))
	})
}

func (v Volume) listHostPaths() []string {
	if v.Overlay == "" {
		return []string{v.Source}
	}
	return []string{v.Source, v.Overlay}
}

// buildVolumeArguments returns bubblewrap's options for volumes. paths locates the result of listHostPaths for each in turn.
func buildVolumeArguments(volumes []Volume, paths []string) []string {
	var args []string
	for _, v := range volumes {
		switch {
		case v.Overlay != "":
			args = append(args, "--overlay-src", paths[0],
				"--overlay", filepath.Join(paths[1], upperDirectory), filepath.Join(paths[1], workDirectory), v.Target)
		case v.IsReadOnly:
			args = append(args, "--ro-bind", paths[0], v.Target)
		default:
			args = append(args, "--bind", paths[0], v.Target)
		}
		paths = paths[len(v.listHostPaths()):]
	}
	return args
}
