//! Compressed replies, from a server that can send bytes.

use crate::support::*;

const SERVER: &str = "import gzip, http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        body = gzip.compress(b'{\"access_token\": \"a-token-from-the-server\", ') + gzip.compress(b'\"n\": 1}')
        self.send_response(200)
        self.send_header('Content-Encoding', 'gzip')
        self.send_header('Content-Length', len(body))
        self.end_headers()
        self.wfile.write(body)
server = http.server.HTTPServer(('127.0.0.1', 0), Handler)
open('../port', 'w').write(str(server.server_port))
server.serve_forever()";

#[test]
fn every_member_of_a_gzipped_body_arrives_and_a_script_gets_it_packed() {
    let project = Project::new();
    let _server = Running(project.program("python3").args(["-c", SERVER]).spawn().unwrap());
    until(|| !project.read("../port").is_empty());
    let url = format!("'http://127.0.0.1:{}'", project.read("../port"));
    assert_eq!(project.value_of(&format!("import sq\nsq.http('GET', {url}).json()['n']"), "-A"), 1);
    let script = format!(
        "import gzip, json, urllib.request\njson.loads(gzip.decompress(urllib.request.urlopen({url}).read()))['n']"
    );
    assert_eq!(project.value_of(&script, "-A"), 1);
    assert!(!project.records().contains("a-token-from-the-server"));
}
