// As threaded.py. Its lock is a promise.
const http = require('node:http');

function renderReport() {
  let sum = 0;
  for (const end = Date.now() + 40; Date.now() < end; ) for (let i = 0; i < 10000; ++i) sum += i % 7;
  return sum;
}

const work = {
  '/compute': renderReport,
  '/lock': () => new Promise((release) => setTimeout(release, 40)),
  '/backend': () =>
    new Promise((done) => http.get(`http://127.0.0.1:${process.env.BACKEND}/sleep`, (reply) => reply.resume().on('end', done))),
};

const server = http.createServer(async (request, response) => {
  await work[request.url]?.();
  response.end('ok');
});
server.listen(0, '127.0.0.1', () => console.log(String(server.address().port)));
