module github.com/backend-triage/triagebot/cmd/triagebot-amdgpu

go 1.26.8

require (
	github.com/sarchlab/akita/v4 v4.9.0
	github.com/sarchlab/mgpusim/v4 v4.2.0
)

require (
	github.com/rs/xid v1.6.0 // indirect
	github.com/tebeka/atexit v0.3.0 // indirect
)
