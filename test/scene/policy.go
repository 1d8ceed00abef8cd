package scene

// DefineKind creates the CRD of a kind in lab.example/v1.
func (s Scene) DefineKind(kind string) Object {
	s.T.Helper()
	return NewCRD(s.T, s.Cluster, "lab.example", kind)
}

// PDBCounts is a template of a PDB's status.
const PDBCounts = "expected={.status.expectedPods} healthy={.status.currentHealthy} desired={.status.desiredHealthy} allowed={.status.disruptionsAllowed}"

// AddPDB creates a PDB for the pods labelled app=web. Its limit is minAvailable or maxUnavailable, as YAML.
func (s Scene) AddPDB(name, limit string) {
	s.T.Helper()
	s.Create("pdb/"+name, "spec: {selector: {matchLabels: {app: web}}, "+limit+"}")
}
