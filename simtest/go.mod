module github.com/minikcm/minikcm/simtest

go 1.22
