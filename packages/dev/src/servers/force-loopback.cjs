// Preloaded into a server that has no setting for its address. Each port that it asks for becomes a free loopback
// port, announced on standard output.
const { Server } = require('node:net');

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, ...rest) {
  this.once('listening', () => console.log(`port ${port} is ${this.address().address} ${this.address().port}`));
  return listen.call(this, 0, '127.0.0.1', ...rest.filter((argument) => typeof argument === 'function'));
};
